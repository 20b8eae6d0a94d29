"""Versioned DDL: each script of `migrations/` runs once, and a ledger in `ops` proves it."""

from lakemill.databricks.migrate.plan import Step
from lakemill.databricks.migrate.runner import baseline, log, migrate, resolve, status

__all__ = ["Step", "baseline", "log", "migrate", "resolve", "status"]
