"""The child process of a job. It reads one order, and answers in lines of JSON: progress, then the end."""

import json
import os
import re
import sys
import threading
from collections.abc import Callable
from contextlib import nullcontext, suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from lakemill.errors import LakemillError
from lakemill.pipeline.run.progress import Show
from lakemill.project import Project
from lakemill.warehouse import warehouse_exists
from lakemill.warehouse.sandbox import confine, confining_dbt


@dataclass(frozen=True)
class Aside(Project):
    """The project's own seeds, with a warehouse, lock and scratch space that no build shares."""

    folder: Path = Path()

    @property
    def database(self) -> Path:
        return self.folder / "lent" / super().database.name

    @property
    def store(self) -> Path:
        return self.folder / "store"

    @property
    def work(self) -> Path:
        return self.folder / "work"


def run(project: Project, show: Show, select: list[str], accept_shrink: bool, folders: list[str]) -> Any:
    from lakemill.pipeline.run.steps import run_once
    from lakemill.pipeline.run.summary import describe_run
    from lakemill.seeds import SeedProblems, read_seeds, select_tables
    from lakemill.seeds.sync import refresh_macros
    from lakemill.ui.web.readers import with_readers

    confine([project.work / "landing", *map(Path, folders)])
    refresh_macros(project)
    if tables := [selector for selector in select if "." in selector]:
        # A mistake in another domain stops only that domain.
        with suppress(SeedProblems):
            select = sorted({*select, *with_readers(project, read_seeds(project), tables)})
    done = run_once(project, select_tables(project, select), show, reload=False, accept_shrink=accept_shrink)
    is_held = any(load.status == "held" for load in done.loads)
    return {
        "ok": done.ok,
        "run_id": done.id,
        "summary": describe_run(done),
        "is_held": is_held,
        "select": select,
    }


def preview(
    project: Project, show: Show, folder: str, select: list[str] | None, files: dict[str, str], samples: int
) -> Any:
    from lakemill.authoring.preview import as_text
    from lakemill.authoring.preview.previewing import preview

    confine()
    show("Trying the rules on the rows that are loaded", 0, 0)
    edits = {file: text.encode() for file, text in files.items()}
    aside = Aside(project.root, project.target, Path(folder))
    with confining_dbt(aside) if warehouse_exists(aside) else nullcontext():
        effects = preview(aside, select, edits, samples)
    return {"effects": list(map(asdict, effects)), "text": as_text(effects)}


def onboard(project: Project, show: Show, folder: str, domain: str, **order: Any) -> Any:
    from lakemill.onboard import onboard
    from lakemill.pipeline.ingest.explode import Exploder

    confine()
    aside = Aside(project.root, project.target, Path(folder))
    try:
        found = onboard(
            aside,
            domain=domain,
            **order,
            exploder=lambda feed: Exploder(feed, load=0),
            dry_run=True,
            progress=lambda name: show(f"Sampling {name}", 0, 0),
        )
    except LakemillError as error:
        raise LakemillError(_without_flags(str(error))) from error
    result = {"domain": domain.lower(), **asdict(found)}
    result["failures"] = list(map(_without_flags, found.failures))
    offer = {"domain": result["domain"], "origin": result.pop("origin"), "offered": result.pop("offered")}
    return result | {"offer": offer}


def _without_flags(message: str) -> str:
    """The form and the API have fields where the command has flags."""
    return re.sub(r" --(tables|keys)\b", r' the field "\1"', re.sub(r" --tables (?=')", " ", message))


TASKS: dict[str, Callable[..., Any]] = {"run": run, "preview": preview, "onboard": onboard}


def main() -> None:
    if not (line := sys.stdin.readline()):  # stopped before it began
        return
    order = json.loads(line)
    os.environ.pop("LAKEMILL_DBT", None)  # only a dbt in this process can be confined
    answers = os.fdopen(os.dup(1), "w", encoding="utf-8")
    os.dup2(2, 1)  # libraries print
    threading.Thread(target=_end_with_server, daemon=True).start()

    def say(**said: Any) -> None:
        answers.write(json.dumps(said, default=str) + "\n")
        answers.flush()

    project = Project(Path(order.pop("root")), order.pop("target"))
    try:
        say(result=TASKS[order.pop("task")](project, lambda *progress: say(progress=progress), **order))
    except Exception as error:
        say(error=str(error) if isinstance(error, LakemillError) else f"{type(error).__name__}: {error}")


def _end_with_server() -> None:
    """The pipe closes when the server dies, and nobody could watch or stop this work then."""
    if os.name == "posix":  # on Windows a blocked read of the input stalls imports
        os.read(0, 1)
        os._exit(1)


if __name__ == "__main__":
    main()
