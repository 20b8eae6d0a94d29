"""The steps of a run: ingest, build, validate and publish."""
