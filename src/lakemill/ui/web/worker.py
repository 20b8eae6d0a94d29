"""The child process of a job. It reads one order, and answers in lines of JSON: progress, then the end."""

import json
import os
import shutil
import sys
import threading
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from lakemill.errors import LakemillError
from lakemill.pipeline.run.progress import Show
from lakemill.project import Project
from lakemill.warehouse import warehouse_exists
from lakemill.warehouse.sandbox import confine, confining_dbt

WITHHELD = "the message is left out, since it could quote values that are hidden from you."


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
    from lakemill.pipeline.run.alarms import Alarms
    from lakemill.pipeline.run.steps import run_once
    from lakemill.pipeline.run.summary import describe_run
    from lakemill.seeds import select_tables
    from lakemill.seeds.sync import refresh_macros
    from lakemill.warehouse.health import STATES, TROUBLES

    confine([project.work / "landing", *map(Path, folders)])
    refresh_macros(project)
    alarms = Alarms(project, None)
    done = run_once(project, select_tables(project, select), show, reload=False, accept_shrink=accept_shrink)
    alarms.note(done)
    alarms.tell()
    troubles = [
        (model, p) for model, table in done.health.items() for p in table.problems if p.state in TROUBLES
    ]
    troubles.sort(key=lambda pair: (bool(pair[1].cause), STATES.index(pair[1].state)))
    held = {model for model, word in done.troubled.items() if word == "held"}
    held |= {model for model, problem in troubles if "--accept-" in problem.detail}
    quoted = {model for model, table in done.health.items() if any(p.detail for p in table.problems)}
    return {
        "ok": done.ok,
        "run_id": done.id,
        "summary": describe_run(done),
        "errors": "\n".join(done.errors),
        "troubles": [(model, asdict(problem)) for model, problem in troubles],
        "quoted": sorted(
            done.health if done.errors else quoted | {each.model for each in done.loads if each.notes}
        ),
        "is_held": bool(held),
        "held": sorted(model.replace("__", ".", 1) for model in held),
        "select": select,
    }


def preview(
    project: Project,
    show: Show,
    folder: str,
    select: list[str] | None,
    files: dict[str, str],
    samples: int,
    visible: list[str],
) -> Any:
    """Only the tables in `visible` give values."""
    from lakemill.authoring.preview import as_text
    from lakemill.authoring.preview.effect import Sample
    from lakemill.authoring.preview.previewing import preview

    confine()
    show("Trying the rules on the rows that are loaded", 0, 0)
    edits = {file: text.encode() for file, text in files.items()}
    aside = Aside(project.root, project.target, Path(folder))
    with confining_dbt(aside) if warehouse_exists(aside) else nullcontext():
        effects = preview(aside, select, edits, samples)
    for effect in effects:
        if effect.table not in visible:
            effect.failures = [WITHHELD] * bool(effect.failures)
            for name, sample in vars(effect).items():
                if isinstance(sample, Sample):
                    setattr(effect, name, Sample(sample.count))
    return {"effects": list(map(asdict, effects)), "text": as_text(effects)}


def onboard(project: Project, show: Show, folder: str, domain: str, **order: Any) -> Any:
    from lakemill.onboard import onboard
    from lakemill.pipeline.ingest.explode import Exploder

    confine()
    aside = Aside(project.root, project.target, Path(folder))
    found = onboard(
        aside,
        domain=domain,
        **order,
        exploder=lambda feed: Exploder(feed, load=0),
        dry_run=True,
        progress=lambda name: show(f"Sampling {name}", 0, 0),
    )
    return _suggested(domain.lower(), asdict(found))


def workbook(project: Project, show: Show, folder: str, name: str, domain: str, connection: str) -> Any:
    """It is imported into a copy of the seeds, and the difference is the suggestion."""
    from lakemill.onboard.merge import SEEDS, Merge
    from lakemill.onboard.workbook import import_workbook
    from lakemill.seeds.editing import read_rows
    from lakemill.ui.web.merging import replacements

    copy = Project(Path(folder, "project"), project.target)
    for part in ("seeds", "models", "macros"):
        if (project.root / part).is_dir():
            shutil.copytree(project.root / part, copy.root / part)
    remembered = Merge(project, domain, "workbook").offered
    found = asdict(import_workbook(copy, Path(folder, name), domain, connection=connection))
    found["replaced"] = {}
    for seed in SEEDS:
        before, after = (read_rows(each, seed, domain) for each in (project, copy))
        found["replaced"][seed] = replacements(seed, before, after[: len(after) - len(found["added"][seed])])
        found["offered"][seed] = dict.fromkeys(remembered[seed]) | found["offered"][seed]
    return _suggested(domain, found)


def _suggested(domain: str, found: dict[str, Any]) -> dict[str, Any]:
    offer = {"domain": domain, "origin": found.pop("origin"), "offered": found.pop("offered")}
    return {"domain": domain, "replaced": {}, **found, "offer": offer}


TASKS: dict[str, Callable[..., Any]] = {
    "run": run,
    "preview": preview,
    "onboard": onboard,
    "workbook": workbook,
}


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
