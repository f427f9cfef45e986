"""Scoring inside openEO back ends, where the imagery is."""

from shrug_cube.openeo.graph import score
from shrug_cube.openeo.jobs import job_options
from shrug_cube.openeo.source import udf

__all__ = ["job_options", "score", "udf"]
