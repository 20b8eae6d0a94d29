"""The jobs and alerts of a project, as a Databricks Asset Bundle spells them."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from lakemill.databricks.deploy.launcher.task import REPEAT_SECONDS
from lakemill.databricks.deploy.layout import Layout, SourceJob, active_feeds
from lakemill.databricks.deploy.release import Release
from lakemill.databricks.deploy.silence import silence_query
from lakemill.databricks.deploy.steps import UPKEEP
from lakemill.databricks.deploy.wheels import ENTRY_POINT, LAUNCHER
from lakemill.kinds._managed import is_managed, landing
from lakemill.seeds.cells import duration
from lakemill.seeds.deployment import CONTINUOUS, MANUAL, Deployment
from lakemill.seeds.quartz import quartz
from lakemill.seeds.records import Seeds
from lakemill.warehouse.databricks import Settings
from lakemill.warehouse.workspace import principal_field, warehouse_id

Spec = dict[str, Any]

ME = "${workspace.current_user.userName}"
FILES = "${workspace.file_path}/files"
COMPUTE = "lakemill"
OWNER_TAG, SPEC_TAG = "lakemill", "lakemill_spec"
SERVERLESS_VERSION = "4"
SITES_ALERT = "sites"
HOURLY = "45 * * * *"


def job_reference(key: str) -> str:
    return f"${{resources.jobs.{key}.id}}"


def owner_label(settings: Deployment, target: str) -> str:
    """Starts the name of all that is deployed, and tells it from other projects' and targets'."""
    return f"{settings.name} {target}"


@dataclass(frozen=True)
class Resources:
    target: str
    settings: Deployment
    warehouse: Settings
    seeds: Seeds
    layout: Layout
    release: Release
    pipelines: Mapping[tuple[str, str], str]
    """The id of the pipeline that writes each landing table."""
    site_query: str
    """Lists the plant sites that are in trouble. Blank when there is none to watch."""

    @property
    def label(self) -> str:
        return owner_label(self.settings, self.target)

    @property
    def recipients(self) -> list[str]:
        return list(self.settings.notify) or [ME]

    def jobs(self) -> dict[str, Spec]:
        """Domains come first, since the sources' jobs refer to them."""
        domains = {f"domain_{name}": self._domain(name, when) for name, when in self.layout.domains.items()}
        sources = {job.key: self._source(job) for job in self.layout.sources}
        upkeep = self._job(UPKEEP, self.settings.upkeep, [self._task(UPKEEP, UPKEEP, UPKEEP)])
        return domains | sources | ({UPKEEP: upkeep} if domains else {})

    def alerts(self) -> dict[str, Spec]:
        watched = {
            f"silent_{name}": (f"Tables of {name} have gone silent", query, "table_name", HOURLY)
            for name, domain in self.seeds.domains.items()
            if (query := silence_query(self.warehouse.catalog, domain, self.layout, self.settings))
        }
        if self.site_query and (schedule := self.settings.site_check) != MANUAL:
            watched[SITES_ALERT] = ("A plant site sends no readings", self.site_query, "site", schedule)
        return {key: self._alert(key, *about) for key, about in watched.items()}

    def _source(self, job: SourceJob) -> Spec:
        if job.schedule == CONTINUOUS:
            return self._job(job.key, job.schedule, [self._task("ingest", job.key, "ingest", "--repeat")])
        feeds = [feed for table in job.tables for feed in active_feeds(table) if is_managed(feed)]
        pipelines = dict.fromkeys(self.pipelines[landing(feed)] for feed in feeds)
        tasks = [
            {"task_key": f"lakeflow_{number}", "pipeline_task": {"pipeline_id": id_}, **self._alarm()}
            | {"timeout_seconds": self._timeout}
            for number, id_ in enumerate(pipelines, 1)
        ]
        tasks.append(self._task("ingest", job.key, "ingest") | _after([task["task_key"] for task in tasks]))
        # A domain's job runs once at a time, so two sources never build the same tables together.
        tasks += [
            {"task_key": f"build_{name}"[:100], "run_job_task": {"job_id": job_reference(f"domain_{name}")}}
            # It may wait for a run that is ahead of it, and each has two tasks.
            | {"timeout_seconds": 4 * self._timeout}
            | _after(["ingest"])
            for name in self.layout.started_by(job)
        ]
        return self._job(job.key, job.schedule, tasks)

    def _domain(self, name: str, schedule: str) -> Spec:
        key = f"domain_{name}"
        if schedule == CONTINUOUS:
            return self._job(key, schedule, [self._task("build", key, "dbt", "validate", "--repeat")])
        tasks = [self._task("dbt", key, "dbt"), self._task("validate", key, "validate") | _after(["dbt"])]
        return self._job(key, schedule, tasks)

    def _task(self, name: str, job: str, *steps: str) -> Spec:
        options = {
            "--job": job,
            "--project": f"{FILES}/{self.release.project}",
            "--target": self.target,
            "--catalog": self.warehouse.catalog,
            "--http-path": self.warehouse.http_path,
            "--secret-scope": self.settings.secret_scope,
        }
        parameters = [*steps, *(f"{option}={value}" for option, value in options.items() if value)]
        wheel = {"package_name": LAUNCHER, "entry_point": ENTRY_POINT, "parameters": parameters}
        # Serverless compute would otherwise retry a task that failed, such as one that a `fail` rule stopped.
        compute: Spec = {"environment_key": COMPUTE, "disable_auto_optimization": True}
        if self.settings.cluster:
            compute = {"job_cluster_key": COMPUTE, "libraries": [{"whl": self._wheel}]}
        limit = {"timeout_seconds": self._timeout + REPEAT_SECONDS * ("--repeat" in steps)}
        return {"task_key": name, "python_wheel_task": wheel, **compute, **limit, **self._alarm()}

    @property
    def _timeout(self) -> int:
        return int(duration(self.settings.timeout).total_seconds())

    @property
    def _wheel(self) -> str:
        return f"{FILES}/{self.release.launcher}"

    def _alarm(self) -> Spec:
        """On each task too: a job whose last task passes counts as a success, whatever came before."""
        return {"email_notifications": {"on_failure": self.recipients}}

    def _job(self, key: str, schedule: str, tasks: list[Spec]) -> Spec:
        job: Spec = {
            "name": f"{self.label} {key}",
            "description": "Made by `lakemill deploy`. Change the seeds or deploy.toml, not this job.",
            "max_concurrent_runs": 1,
            "tasks": tasks,
            **self._alarm(),
        }
        if schedule == CONTINUOUS:
            job["continuous"] = {"pause_status": self._pause_status}
        else:
            job["queue"] = {"enabled": True}
        if schedule not in (CONTINUOUS, MANUAL):
            job["schedule"] = {"quartz_cron_expression": quartz(schedule), **self._clock}
        if self.settings.run_as:
            job["run_as"] = {principal_field(self.settings.run_as): self.settings.run_as}
        if self.settings.cluster:
            job["job_clusters"] = [{"job_cluster_key": COMPUTE, "new_cluster": self.settings.cluster}]
        else:
            spec = {"environment_version": SERVERLESS_VERSION, "dependencies": [self._wheel]}
            job["environments"] = [{"environment_key": COMPUTE, "spec": spec}]
        # The workspace's copy has fields of its own, so only a digest shows that one of ours was removed.
        digest = hashlib.sha256(json.dumps(job, sort_keys=True).encode()).hexdigest()[:16]
        return job | {"tags": {OWNER_TAG: self.label, SPEC_TAG: digest}}

    @property
    def _pause_status(self) -> str:
        return "PAUSED" if self.settings.paused else "UNPAUSED"

    @property
    def _clock(self) -> Spec:
        return {"timezone_id": self.settings.timezone, "pause_status": self._pause_status}

    def _alert(self, key: str, summary: str, query: str, column: str, schedule: str) -> Spec:
        return {
            "display_name": f"{self.label} {key}",
            "custom_summary": f"{summary} in {self.target}",
            "query_text": query,
            "warehouse_id": warehouse_id(self.warehouse.http_path),
            "schedule": {"quartz_cron_schedule": quartz(schedule), **self._clock},
            "evaluation": {
                "source": {"name": column, "aggregation": "COUNT"},
                "comparison_operator": "GREATER_THAN",
                "threshold": {"value": {"double_value": 0}},
                "empty_result_state": "OK",
                "notification": {
                    "subscriptions": [{"user_email": each} for each in self.recipients],
                    "notify_on_ok": True,
                    "retrigger_seconds": 86400,
                },
            },
        }


def _after(tasks: list[str]) -> Spec:
    """One table's failure must not hold up the others."""
    return {"depends_on": [{"task_key": key} for key in tasks], "run_if": "ALL_DONE"} if tasks else {}
