"""Compares the scripts on disk with the ledger, and says of each what is to happen."""

from dataclasses import dataclass, replace
from typing import Literal

from lakemill.databricks.migrate.ledger import History, Row
from lakemill.databricks.migrate.placeholders import Placeholders
from lakemill.databricks.migrate.scripts import Script, Version, checksum, parse_version, version_key
from lakemill.databricks.migrate.statements import Statement
from lakemill.warehouse.traits import Traits

BASELINE = "baseline"
"""The ledger's key for the baseline itself. Its `message` is the version."""

State = Literal[
    "applied", "baseline", "pending", "changed", "failed", "edited", "missing", "out of order", "in doubt"
]


@dataclass(frozen=True)
class Step:
    key: str
    file: str
    state: State
    script: Script | None = None
    checksum: str = ""
    last: Row | None = None
    """The ledger's latest word on it."""
    statements: tuple[Statement, ...] = ()
    done: int = 0
    """How many statements an earlier run finished."""
    refusal: str = ""

    @property
    def runs(self) -> bool:
        return self.state in ("pending", "changed", "failed")


def plan(
    scripts: list[Script], history: History, placeholders: Placeholders, traits: Traits, out_of_order: bool
) -> list[Step]:
    floor = parse_version(history.settled[BASELINE]["message"]) if BASELINE in history.settled else ()
    begun = {key: rows[-1] for key, rows in history.progress.items() if _left_a_mark(rows)}
    known = {key: row for key, row in {**history.settled, **begun}.items() if key.startswith("V")}
    highest = (
        () if out_of_order else max((parse_version(k) for k in history.settled if k in known), default=())
    )
    steps = [_step(script, history, placeholders, traits, floor, highest) for script in scripts]
    on_disk = {script.key for script in scripts}
    missing = [
        Step(key, row["file"], "missing", last=row, refusal=_missing(key, row))
        for key, row in known.items()
        if key not in on_disk
    ]
    return missing + steps


def _left_a_mark(rows: list[Row]) -> bool:
    return any(row["status"] != "failed" for row in rows)


def _missing(key: str, row: Row) -> str:
    return (
        f"{row['file']}: it ran here, but the file is gone."
        f" Restore it, or drop it from the ledger with `lakemill migrate resolve {key} --done`."
    )


def _step(
    script: Script,
    history: History,
    placeholders: Placeholders,
    traits: Traits,
    floor: Version,
    highest: Version,
) -> Step:
    # A repeatable script also changes when one of its placeholders does.
    digest = checksum(script.text if script.version else placeholders.fill(script.text))
    last, progress = history.settled.get(script.key), history.progress.get(script.key, [])
    step = Step(script.key, script.file, "applied", script, digest, last)
    if last and last["checksum"] == digest and not progress:
        return step
    if last and script.version:
        refusal = (
            f"{script.file}: it was edited after it ran here. Undo the edit and put it in a new script,"
            f" or, if it changes nothing that matters, run `lakemill migrate resolve {script.key} --done`."
        )
        return replace(step, state="edited", refusal=refusal)
    if script.version and script.version <= floor:
        return replace(step, state="baseline", last=history.settled[BASELINE])

    # Most runs find nothing new, and need not import sqlglot.
    from lakemill.databricks.migrate.splitter import split

    step = replace(step, state="changed" if last else "pending", statements=tuple(split(script, traits)))
    if progress:
        return _resumed(step, script, progress)
    if script.version and script.version < highest:
        refusal = (
            f"{script.file}: it is out of order, since {version_key(highest)} already ran here."
            " Give it a higher number, or run it now with --out-of-order."
        )
        return replace(step, state="out of order", refusal=refusal)
    return step


def _resumed(step: Step, script: Script, progress: list[Row]) -> Step:
    done = [row for row in progress if row["status"] in ("applied", "accepted")]
    step = replace(step, state="failed", last=progress[-1], done=len(done))
    now = [checksum(statement.text) for statement in step.statements]
    for index, row in enumerate(done):
        if now[index : index + 1] != [row["checksum"]]:
            if not script.version:
                return replace(step, done=0)
            refusal = (
                f"{script.file}: statement {index + 1} already ran here, and was edited since. It was:\n"
                f"    {row['sql']}\nPut it back, and mend only statement {len(done) + 1} and those after it."
            )
            return replace(step, state="edited", refusal=refusal)
    if progress[-1]["status"] != "started" or not script.version:
        return step
    if (
        now[len(done) : len(done) + 1] == [progress[-1]["checksum"]]
        and step.statements[len(done)].harmless_twice
    ):
        return step
    refusal = (
        f"{script.file}: a run died during statement {len(done) + 1}, which may have taken effect:\n"
        f"    {progress[-1]['sql']}\nLook, then run `lakemill migrate resolve {script.key} --done` if it did,"
        " or the same with --again if it did not."
    )
    return replace(step, state="in doubt", refusal=refusal)
