"""What the `migrate` commands do."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

from lakemill.databricks.migrate.apply import Applier
from lakemill.databricks.migrate.ledger import History, Ledger, Row, read_history, read_log
from lakemill.databricks.migrate.placeholders import Placeholders
from lakemill.databricks.migrate.plan import BASELINE, Step, plan
from lakemill.databricks.migrate.scripts import Script, parse_version, read_scripts, version_key
from lakemill.errors import LakemillError, UsageError
from lakemill.project import Project
from lakemill.warehouse import connect, traits, warehouse_exists
from lakemill.warehouse.identity import catalog_name, whoami
from lakemill.warehouse.lease import WAIT, lease
from lakemill.warehouse.traits import Traits


@dataclass(frozen=True)
class _Folder:
    """What is on disk. It is read before the lock is taken, so a misnamed file keeps nobody waiting."""

    traits: Traits
    scripts: list[Script]
    placeholders: Placeholders

    @classmethod
    def read(cls, project: Project) -> "_Folder":
        scripts = read_scripts(project, traits(project).dialect)
        return cls(traits(project), scripts, Placeholders.read(project, catalog_name(project)))

    def steps(self, history: History, out_of_order: bool = False) -> list[Step]:
        return plan(self.scripts, history, self.placeholders, self.traits, out_of_order)

    def pending(self, history: History, out_of_order: bool) -> list[Step]:
        steps = self.steps(history, out_of_order)
        if refusals := [step.refusal for step in steps if step.refusal]:
            raise LakemillError("\n".join([*refusals, "No script was run."]))
        pending = [step for step in steps if step.runs]
        for step in pending:
            assert step.script
            if not step.script.text.strip():
                # Once it had run, filling it in would be an edit.
                raise UsageError(
                    f"{step.file}: it is empty. Write its SQL, or a comment if it is to do nothing."
                )
            for statement in step.statements:
                self.placeholders.check(step.script, statement.text, statement.line)
        return pending


def status(project: Project) -> list[Step]:
    """Every script, on disk or in the ledger. Changes nothing."""
    return _Folder.read(project).steps(_history(project))


def log(project: Project, script: str) -> list[Row]:
    """Every row of the ledger about one script, with each statement's outcome."""
    step = _named(status(project), script)
    if step.last is None:
        return []
    with connect(project, read_only=True) as warehouse:
        return read_log(warehouse, step.key)


def migrate(
    project: Project,
    *,
    dry_run: bool = False,
    out_of_order: bool = False,
    wait: float = WAIT,
    finished: Callable[[Step], None] = lambda step: None,
) -> list[Step]:
    """Run what is pending, and return it. `finished` hears of each script as it ends."""
    folder = _Folder.read(project)
    if dry_run:
        return folder.pending(_history(project), out_of_order)
    with _locked(project, wait) as (ledger, check_lock):
        pending = folder.pending(ledger.history, out_of_order)
        applier = Applier(project, ledger, folder.placeholders, check_lock)
        for step in pending:
            finished(replace(step, last=applier.apply(step)))
    return pending


def baseline(project: Project, number: str, *, dry_run: bool = False) -> list[Step]:
    """Declare that the warehouse already has every script up to `number`. Returns those scripts."""
    folder, version = _Folder.read(project), parse_version(number)
    key = version_key(version)

    def covered(history: History) -> list[Step] | None:
        if history.settled.get(BASELINE, {}).get("message") == key:
            return None
        if history.settled or any(row["status"] != "failed" for r in history.progress.values() for row in r):
            raise LakemillError(
                "This warehouse already has a ledger, and a baseline is for one that has none. To skip one"
                " script, run `lakemill migrate resolve SCRIPT --done`."
            )
        return [
            Step(script.key, script.file, "baseline")
            for script in folder.scripts
            if script.version and script.version <= version
        ]

    if dry_run:
        return covered(_history(project)) or []
    with _locked(project, WAIT) as (ledger, _):
        steps = covered(ledger.history)
        if steps is not None:
            ledger.append(ledger.row(BASELINE, "", "baseline", message=key))
    return steps or []


def resolve(project: Project, script: str, *, done: bool) -> str:
    """Record a person's word on a script that `migrate` refuses or cannot finish. Says what was recorded."""
    folder = _Folder.read(project)
    with _locked(project, WAIT) as (ledger, _):
        step = _named(folder.steps(ledger.history), script)
        if step.state == "in doubt" and step.last:
            same = {name: step.last[name] for name in ("statement", "checksum", "sql")}
            row = ledger.row(step.key, step.file, "accepted" if done else "failed", **same)
            outcome = f"statement {same['statement']} {'counts as done' if done else 'will run again'}"
        elif not done:
            raise UsageError(f"{step.file} is {step.state}, and --again is for a statement that is in doubt.")
        elif step.state == "missing":
            row, outcome = ledger.row(step.key, step.file, "forgotten"), "dropped from the ledger"
        elif step.state in ("applied", "baseline"):
            return f"{step.file}: nothing to resolve."
        elif step.state == "failed" and step.script and step.done < len(step.statements):
            row = ledger.statement_row(step.script, step.statements[step.done], "accepted")
            outcome = f"statement {step.done + 1} counts as done"
        else:
            row = ledger.row(step.key, step.file, "accepted", checksum=step.checksum)
            outcome = "counts as applied, as it is now"
        ledger.append(row | {"message": f"resolved by hand; it was {step.state}"})
    return f"{step.file}: {outcome}."


def _named(steps: list[Step], script: str) -> Step:
    wanted = script.replace("\\", "/").rpartition("/")[2].lower()
    for step in steps:
        if wanted in (step.key.lower(), step.key.lower()[1:], step.file.rpartition("/")[2].lower()):
            return step
    raise UsageError(f'No script is named "{script}". `lakemill migrate status` lists them.')


def _history(project: Project) -> History:
    if not warehouse_exists(project):
        return History({}, {}, 0)
    with connect(project, read_only=True) as warehouse:
        return read_history(warehouse)


@contextmanager
def _locked(project: Project, wait: float) -> Iterator[tuple[Ledger, Callable[[], None]]]:
    with lease(project, "migrate", wait) as held:
        yield Ledger(held.warehouse, whoami(held.warehouse)), held.check
