"""The dashboard: one HTML file that opens offline."""

from shrug_cube.outputs.report.evaluations import evaluation_report
from shrug_cube.outputs.report.results import lazy_page, report

__all__ = ["evaluation_report", "lazy_page", "report"]
