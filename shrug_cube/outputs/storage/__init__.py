"""Results on disk: saved as COGs, Zarr or NetCDF, and reopened."""
