"""Runs dbt, on no more of the project than a selection needs."""

import contextlib
import hashlib
import json
import os
import re
import shutil
import subprocess
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from lakemill.errors import LakemillError, UsageError
from lakemill.pipeline.build.copying import copy_project
from lakemill.project import Project
from lakemill.seeds.reading import domain_names
from lakemill.seeds.records import Selection
from lakemill.warehouse import traits

PROGRAM = "LAKEMILL_DBT"
PLANS_ARE_CURRENT = "LAKEMILL_PLANS_CURRENT"


@dataclass(frozen=True)
class NodeResult:
    kind: str
    """dbt's resource type."""
    name: str
    status: str
    message: str


def run_nodes(
    project: Project,
    selection: Selection,
    arguments: Sequence[str],
    settings: Mapping[str, str],
    on_event: Callable[[Any], None],
) -> list[NodeResult]:
    """Run a command that builds, with the program that `LAKEMILL_DBT` names or else the installed dbt."""
    if not (program := os.environ.get(PROGRAM)):
        outcome = invoke(project, selection, arguments, settings, on_event)
        if outcome.exception:
            raise LakemillError(f"dbt could not start: {plain_error(str(outcome.exception))}")
        return [_result(each.node.unique_id, each.status, each.message) for each in outcome.result]
    if not (found := shutil.which(program)):
        raise UsageError(f'{PROGRAM} is "{program}", which is not a program. Name dbt, or leave it unset.')
    for root in _roots(project, selection):
        # Each version of dbt has a cache of its own form.
        target = project.work / "dbt" / _short(found, str(root))
        (results := target.absolute() / "run_results.json").unlink(missing_ok=True)
        done = subprocess.run(
            [
                Path(found).absolute(),
                *arguments,
                *_places(project, root),
                "--target-path",
                str(target.absolute()),
            ],
            cwd=project.root,
            env=_environment(project, settings),
            capture_output=True,
            encoding="utf-8",
            errors="replace",
        )
        listed = json.loads(results.read_bytes())["results"] if results.exists() else []
        if listed or not done.returncode:
            return [_result(each["unique_id"], each["status"], each["message"]) for each in listed]
    raise LakemillError(f"dbt could not start: {(done.stdout + done.stderr).strip()[-2000:]}")


def invoke(
    project: Project,
    selection: Selection,
    arguments: Sequence[str],
    settings: Mapping[str, str],
    on_event: Callable[[Any], None] = lambda event: None,
) -> Any:
    """Run one command of the installed dbt in this process. The result's type depends on the command."""
    from dbt.cli.main import dbtRunner
    from dbt.exceptions import TargetNotFoundError

    with _inside(project, _environment(project, settings)):
        for root in _roots(project, selection):
            quiet = ["--log-level", "none", "--log-level-file", "info", "--no-write-json"]
            outcome = dbtRunner(callbacks=[on_event]).invoke([*arguments, *_places(project, root), *quiet])
            if not isinstance(outcome.exception, TargetNotFoundError):
                break
    return outcome


def plain_error(message: str) -> str:
    """An error without dbt's heading and its trail of macros."""
    trail = ("> in macro", "> called by", "compiled code", "(in ", "--> ")
    kept = [line for line in map(str.strip, message.splitlines()) if line and not line.startswith(trail)]
    while len(kept) > 1 and kept[0].split(" in ")[0].endswith(" Error"):
        del kept[0]
    # dbt 2 puts its headings on the message's own line.
    return re.split(r"Compilation Error(?: for \S+ from .*?\.sql)?: ", "\n".join(kept))[-1]


def _result(unique_id: str, status: str, message: str | None) -> NodeResult:
    kind, _, name, *more = unique_id.split(".")
    return NodeResult(
        kind, more[-1] if kind == "unit_test" else name, str(status), plain_error(message or "")
    )


def _roots(project: Project, selection: Selection) -> Iterator[Path]:
    """First a copy without the other domains, which parses sooner. A test outside may need them."""
    if others := set(domain_names(project)).difference(selection.seeds.domains):
        copy = project.work / "dbt" / _short(*selection.seeds.domains)
        copy_project(project, copy, without=others)
        yield copy
    yield project.root


def _short(*parts: str) -> str:
    return hashlib.sha256(" ".join(parts).encode()).hexdigest()[:12]


def _places(project: Project, root: Path) -> list[str]:
    home = project.root.absolute()
    return [
        "--project-dir",
        str(root.absolute()),
        "--profiles-dir",
        str(home),
        "--log-path",
        str(home / "logs"),
    ]


def _environment(project: Project, settings: Mapping[str, str]) -> dict[str, str]:
    kept = {
        name: value for name, value in os.environ.items() if name not in ("DBT_TARGET", "DBT_PROJECT_DIR")
    }
    own = {"LAKEMILL_TARGET": project.target, "LAKEMILL_DATABASE": str(project.database.absolute())}
    # dbt's adapter names no kind of sign-in with a token, and the SDK refuses one beside an OAuth client.
    own["DATABRICKS_AUTH_TYPE"] = "pat"
    return kept | own | {PLANS_ARE_CURRENT: "1", **settings}


@contextlib.contextmanager
def _inside(project: Project, environment: Mapping[str, str]) -> Iterator[None]:
    def become(wanted: Mapping[str, str]) -> None:
        for name in os.environ.keys() - wanted.keys():
            del os.environ[name]
        os.environ.update(wanted)

    before = dict(os.environ)
    become(environment)
    try:
        with contextlib.chdir(project.root):
            yield
    finally:
        become(before)
        if traits(project).is_embedded:
            from dbt.adapters.duckdb.connections import DuckDBConnectionManager

            # dbt would hold the file's lock until this process ends.
            DuckDBConnectionManager.close_all_connections()
