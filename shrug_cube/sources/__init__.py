"""Where cubes come from: files and STAC catalogues."""
