"""An evaluation's folder and charts."""
