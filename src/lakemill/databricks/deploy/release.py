"""What a job needs: the project and lakemill itself, each as one file that is named by its content.

A new release never overwrites an old one, so a job that is running keeps the seeds that it began with.
"""

import gzip
import io
import json
import tarfile
from collections.abc import Mapping
from dataclasses import dataclass
from importlib import metadata

from packaging.requirements import Requirement

from lakemill.databricks.deploy.launcher.task import MANIFEST, MANIFEST_FORMAT
from lakemill.databricks.deploy.layout import Layout
from lakemill.databricks.deploy.steps import job_steps
from lakemill.databricks.deploy.wheels import digest, lakemill_wheel, launcher_wheel, visible_files
from lakemill.errors import UsageError
from lakemill.kinds import kind
from lakemill.project import Project
from lakemill.seeds.deployment import Deployment
from lakemill.seeds.records import Seeds

# A list of what goes, and not of what stays, so that no secret is uploaded by oversight.
SHIPPED = (
    *("dbt_project.yml", "profiles.yml", "deploy.toml", ".dbtignore", ".dlt/config.toml"),
    *("seeds", "models", "macros", "expectations", "dbt_tests", "dbt_packages", "snapshots", "assets"),
    *("packages.yml", "dependencies.yml", "selectors.yml"),
    "migrations",  # for the backup
)
MAX_BYTES = 256 * 2**20
DRIVERS = {"abfss": "adlfs", "s3": "s3fs", "gs": "gcsfs"}


@dataclass(frozen=True)
class Release:
    project: str
    launcher: str
    files: Mapping[str, bytes]


def make_release(project: Project, seeds: Seeds, layout: Layout, settings: Deployment) -> Release:
    wheel, launcher = lakemill_wheel(), launcher_wheel()
    manifest = {
        "format": MANIFEST_FORMAT,
        "wheel": wheel[0],
        "requirements": requirements(seeds, settings),
        "jobs": job_steps(layout, settings, project.target),
    }
    archive = _tar(project_files(project) | {MANIFEST: json.dumps(manifest).encode()})
    name = f"project-{digest(archive)}.tar.gz"
    return Release(name, launcher[0], dict([(name, archive), wheel, launcher]))


def project_files(project: Project) -> dict[str, bytes]:
    paths = [path for name in SHIPPED for path in visible_files(project.root / name)]
    # The code of `dlt` connections. lakemill's own sources go in its wheel.
    paths += [
        path
        for path in visible_files(project.root / "ingestion")
        if path.suffix == ".py" and path.relative_to(project.root).parts[1] != "lakemill_sources"
    ]
    if sum(path.stat().st_size for path in paths) > MAX_BYTES:
        largest = max(paths, key=lambda path: path.stat().st_size).relative_to(project.root)
        raise UsageError(f"The project is over 256 MiB. Move data such as {largest} to a volume.")
    return {path.relative_to(project.root).as_posix(): path.read_bytes() for path in paths}


def requirements(seeds: Seeds, settings: Deployment) -> tuple[str, ...]:
    """lakemill's own, and those of the connections in use, at the versions installed here."""
    extras = {"", "databricks"}
    for connection in seeds.connections.values():
        if not connection.options.get("managed"):
            extras.add(kind(connection.kind).extra)
    pinned = set()
    for wanted in map(Requirement, metadata.requires("lakemill") or ()):
        if wanted.marker is None or any(wanted.marker.evaluate({"extra": extra}) for extra in extras):
            try:
                version = f"=={metadata.version(wanted.name)}"
            except metadata.PackageNotFoundError:
                version = str(wanted.specifier)
            pinned.add(
                wanted.name + (f"[{','.join(sorted(wanted.extras))}]" if wanted.extras else "") + version
            )
    for location in (settings.backup, *(each.location for each in seeds.connections.values())):
        if driver := DRIVERS.get(location.partition("://")[0]):
            pinned.add(driver)
    return (*sorted(pinned), *settings.packages)


def _tar(files: Mapping[str, bytes]) -> bytes:
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as archive:
        for name in sorted(files):
            member = tarfile.TarInfo(name)
            member.size = len(files[name])
            archive.addfile(member, io.BytesIO(files[name]))
    return gzip.compress(packed.getvalue(), 6, mtime=0)
