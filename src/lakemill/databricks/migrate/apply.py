"""Runs one script, statement by statement, so that a crash anywhere leaves the truth in the ledger."""

import time
from collections.abc import Callable
from contextlib import nullcontext

from lakemill.databricks.migrate.ledger import Ledger, Row
from lakemill.databricks.migrate.placeholders import Placeholders
from lakemill.databricks.migrate.plan import Step
from lakemill.databricks.migrate.scripts import Script
from lakemill.databricks.migrate.statements import Statement
from lakemill.errors import LakemillError
from lakemill.project import Project
from lakemill.warehouse import Warehouse, WarehouseError, connect


class Applier:
    def __init__(
        self, project: Project, ledger: Ledger, placeholders: Placeholders, check_lock: Callable[[], None]
    ) -> None:
        self.project, self.ledger, self.placeholders = project, ledger, placeholders
        self.check_lock = check_lock

    def apply(self, step: Step) -> Row:
        """Returns the ledger's row for the finished script."""
        assert step.script
        began = time.monotonic()
        # A script's USE or SET must reach neither the ledger nor the next script.
        own_session = any(each.sets_session or len(each.parts) > 1 for each in step.statements)
        # One DuckDB transaction cannot write to both an attached database and the ledger.
        atomic = self.ledger.warehouse.traits.has_transactions
        atomic &= not any(each.opening.startswith("ATTACH ") for each in step.statements)
        with connect(self.project) if own_session else nullcontext(self.ledger.warehouse) as session:
            for statement in step.statements:
                self.check_lock()
                if statement.number > step.done:
                    self._record(step.script, statement, session, atomic and statement.fits_transaction)
                elif statement.sets_session:
                    self._replay(step.script, statement, session)
        row = self.ledger.row(step.key, step.file, "applied", checksum=step.checksum, **_since(began))
        self.ledger.append(row)
        return row

    def _record(self, script: Script, statement: Statement, session: Warehouse, atomic: bool) -> None:
        ledger, began = self.ledger, time.monotonic()
        if not atomic:
            ledger.append(ledger.statement_row(script, statement, "started"))
        try:
            with session.transaction() if statement.fits_transaction else nullcontext():
                self._send(statement, session)
                if atomic:
                    ledger.append(
                        ledger.statement_row(script, statement, "applied", **_since(began)), session
                    )
        except WarehouseError as error:
            message = self.placeholders.hide(str(error))
            # A session that no longer answers says nothing of the statement, which stays in doubt.
            if atomic or _answers(session):
                ledger.append(
                    ledger.statement_row(script, statement, "failed", message=message, **_since(began))
                )
            raise _failure(script, statement, message) from None
        if not atomic:
            ledger.append(ledger.statement_row(script, statement, "applied", **_since(began)))

    def _replay(self, script: Script, statement: Statement, session: Warehouse) -> None:
        try:
            self._send(statement, session)
        except WarehouseError as error:
            raise _failure(script, statement, self.placeholders.hide(str(error))) from None

    def _send(self, statement: Statement, session: Warehouse) -> None:
        for part in statement.parts:
            session.execute(self.placeholders.fill(part))


def _answers(session: Warehouse) -> bool:
    try:
        session.rows("select 1 as one")
    except WarehouseError:
        return False
    return True


def _since(began: float) -> dict[str, int]:
    return {"duration_ms": round((time.monotonic() - began) * 1000)}


def _failure(script: Script, statement: Statement, message: str) -> LakemillError:
    return LakemillError(
        f"{script.file}:{statement.line}: statement {statement.number} failed.\n{message}\n"
        "Mend it and run `lakemill migrate` again, which goes on from this statement."
    )
