"""Takes the seeds to a Databricks workspace: access rules, Lakeflow pipelines, jobs and alerts."""

from lakemill.databricks.changes import Change, Report
from lakemill.databricks.deploy.deployer import deploy, start_job, write_app, write_bundle
from lakemill.governance.access import apply_access, guarded

__all__ = ["Change", "Report", "apply_access", "deploy", "guarded", "start_job", "write_app", "write_bundle"]
