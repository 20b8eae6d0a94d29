"""What a generated task runs on Databricks compute. It is uploaded as a wheel of its own, `lakemill_job`.

Serverless compute refuses to replace its core packages, and lakemill needs later ones. It also has a `dlt`
that is not dlt. So the compute installs only this and uv, and lakemill gets a virtual environment of its own.
Nothing here may import lakemill, or more of the Databricks SDK than an old one has.
"""
