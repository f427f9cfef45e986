"""The dashboard: one HTML file that opens offline."""

from shrug_cube.outputs.report.results import lazy_page, report

__all__ = ["lazy_page", "report"]
