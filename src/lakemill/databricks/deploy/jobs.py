"""Puts a bundle's jobs and alerts in the workspace through the SDK, so no Databricks CLI is needed."""

import io
import re
from collections.abc import Mapping
from typing import Any

from databricks.sdk.errors import DatabricksError, NotFound, TemporarilyUnavailable, TooManyRequests
from databricks.sdk.service.jobs import JobSettings, PauseStatus
from databricks.sdk.service.sql import AlertLifecycleState, AlertV2, SchedulePauseStatus
from databricks.sdk.service.workspace import ImportFormat
from tenacity import retry, retry_if_exception_type, stop_after_delay, wait_exponential

from lakemill.databricks.changes import Report, holds
from lakemill.databricks.deploy.resources import (
    FILES,
    ME,
    OWNER_TAG,
    SITES_ALERT,
    Resources,
    Spec,
    job_reference,
)
from lakemill.errors import LakemillError, UsageError
from lakemill.warehouse.workspace import RETRY_SECONDS, Workspace


def own_jobs(workspace: Workspace, label: str, name: str | None = None) -> dict[str, list[int]]:
    """Ids by name. A job is this project's by its tag, so one that merely has the name is left alone."""
    found: dict[str, list[int]] = {}
    for job in workspace.client.jobs.list(limit=100, name=name):
        if job.settings and job.job_id and (job.settings.tags or {}).get(OWNER_TAG) == label:
            found.setdefault(job.settings.name or "", []).append(job.job_id)
    return found


def check_cluster(cluster: Mapping[str, Any]) -> None:
    """The SDK drops a field or a value that it does not know, without a word."""
    given: Spec = {"job_clusters": [{"job_cluster_key": "x", "new_cluster": cluster}]}
    kept = JobSettings.from_dict(given).as_dict()["job_clusters"][0].get("new_cluster", {})
    if lost := [name for name, value in cluster.items() if not holds(kept.get(name), value)]:
        raise UsageError(f"deploy.toml: cluster: Databricks does not know {', '.join(lost)}, or its value.")


class Installer:
    def __init__(self, workspace: Workspace, resources: Resources, report: Report) -> None:
        self.workspace, self.client, self.resources, self.report = (
            workspace,
            workspace.client,
            resources,
            report,
        )
        self.folder = f"{resources.settings.root}/{resources.target}"
        self.values: dict[str, Any] = {ME: workspace.me, FILES: f"{self.folder}/releases"}

    def install(self) -> None:
        for name, content in self.resources.release.files.items():
            path = f"{self.values[FILES]}/{name}"
            try:
                self.client.workspace.get_status(path)
            except NotFound:
                self.report.make("upload", name, self._upload, path, content)
        self._jobs()
        self._alerts()

    # The SDK retries every call but this one.
    @retry(
        retry=retry_if_exception_type((TooManyRequests, TemporarilyUnavailable)),
        wait=wait_exponential(0.05, max=20),
        stop=stop_after_delay(RETRY_SECONDS),
        reraise=True,
    )
    def _upload(self, path: str, content: bytes) -> None:
        self.client.workspace.mkdirs(self.values[FILES])
        # AUTO would unpack the wheel, which is a zip file.
        self.client.workspace.upload(path, io.BytesIO(content), format=ImportFormat.RAW, overwrite=True)

    def _resolved(self, node: Any) -> Any:
        """With the bundle's ${references} filled in, as the Databricks CLI would."""
        if isinstance(node, dict):
            return {name: self._resolved(value) for name, value in node.items()}
        if isinstance(node, list):
            return list(map(self._resolved, node))
        if isinstance(node, str):
            return self.values[node] if node in self.values else node.replace(FILES, self.values[FILES])
        return node

    def _jobs(self) -> None:
        api, live = self.client.jobs, own_jobs(self.workspace, self.resources.label)
        for name, ids in live.items():
            if len(ids) > 1:
                raise LakemillError(
                    f"The jobs {', '.join(map(str, ids))} are all named {name}. Delete all but one."
                )
        for key, spec in self.resources.jobs().items():
            wanted = self._resolved(spec)
            name, settings = wanted["name"], JobSettings.from_dict(wanted)
            (id_,) = live.pop(name, [0])
            if not id_:
                id_ = self.report.make("create", f"job {name}", self._create_job, settings)
            elif not holds((api.get(id_).settings or JobSettings()).as_dict(), wanted):
                self.report.make("update", f"job {name}", api.reset, id_, settings)
            self.values[job_reference(key)] = id_
        # A job that left the seeds keeps its history of runs.
        for name, (id_,) in live.items():
            settings = api.get(id_).settings or JobSettings()
            trigger = settings.schedule or settings.continuous
            if trigger and trigger.pause_status != PauseStatus.PAUSED:
                trigger.pause_status = PauseStatus.PAUSED
                paused = JobSettings(schedule=settings.schedule, continuous=settings.continuous)
                self.report.make("pause", f"job {name}", api.update, id_, new_settings=paused)

    def _create_job(self, settings: JobSettings) -> int | None:
        """The SDK repeats a request whose answer was lost, and the workspace then makes the job twice."""
        made = self.client.jobs.create(**settings.as_shallow_dict()).job_id
        for twin in own_jobs(self.workspace, self.resources.label, settings.name).get(
            settings.name or "", ()
        ):
            if twin != made:
                self.client.jobs.delete(twin)
        return made

    def _own_alerts(self) -> list[AlertV2]:
        own = re.compile(rf"{re.escape(self.resources.label)} (silent_\w+|{SITES_ALERT})")
        listed = self.client.alerts_v2.list_alerts(page_size=100)
        return [
            a
            for a in listed
            if own.fullmatch(a.display_name) and a.lifecycle_state != AlertLifecycleState.DELETED
        ]

    def _alerts(self) -> None:
        api, live = (
            self.client.alerts_v2,
            {alert.display_name: alert.id or "" for alert in self._own_alerts()},
        )
        for spec in self.resources.alerts().values():
            wanted = self._resolved(spec)
            name, alert = wanted["display_name"], AlertV2.from_dict(wanted)
            if not (id_ := live.pop(name, "")):
                self.report.make("create", f"alert {name}", self._create_alert, alert)
            elif not holds(api.get_alert(id_).as_dict(), wanted):
                self.report.make("update", f"alert {name}", api.update_alert, id_, alert, ",".join(wanted))
        for name, id_ in live.items():
            alert = api.get_alert(id_)
            if alert.schedule.pause_status != SchedulePauseStatus.PAUSED:
                alert.schedule.pause_status = SchedulePauseStatus.PAUSED
                self.report.make("pause", f"alert {name}", api.update_alert, id_, alert, "schedule")

    def _create_alert(self, alert: AlertV2) -> None:
        alert.parent_path, refusal = self.folder, None
        try:
            self.client.alerts_v2.create_alert(alert)
        except DatabricksError as error:
            refusal = error
        made = [each for each in self._own_alerts() if each.display_name == alert.display_name]
        if refusal and not made:
            raise refusal
        for twin in made[1:]:
            self.client.alerts_v2.trash_alert(twin.id or "")
