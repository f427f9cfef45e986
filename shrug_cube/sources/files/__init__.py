"""Imagery on disk: rasters, folders and archives of band files, NetCDF and Zarr."""
