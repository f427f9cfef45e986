"""STAC catalogues: search, and lazy loading of what was found."""
