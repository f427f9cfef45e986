"""Files, plots and the report."""
