"""Reads sources into bronze."""

from lakemill.pipeline.ingest.job import ingest
from lakemill.pipeline.ingest.outcome import Drift, Loaded

__all__ = ["Drift", "Loaded", "ingest"]
