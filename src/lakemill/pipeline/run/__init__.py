"""Composes the capabilities into `lakemill run`."""
