"""Turns a pipeline's tasks into seed rows and models, and keeps account of what has no counterpart."""

from collections import defaultdict
from contextlib import closing
from dataclasses import dataclass, field
from graphlib import CycleError, TopologicalSorter

from sqlglot import exp

from lakemill.authoring.importing.config import NotCarried, Pipeline, Task
from lakemill.authoring.importing.landing import Landing
from lakemill.authoring.importing.models import Row, mart_rows, model_text
from lakemill.authoring.importing.queries import Catalogue, parse, renamed_tables, tables_read
from lakemill.authoring.importing.staging import stage
from lakemill.seeds.cells import spell_options, spell_text
from lakemill_sources.contract import SourceError


@dataclass
class Piece:
    """What one task becomes."""

    task: Task
    form: str
    seeds: dict[str, list[Row]] = field(default_factory=lambda: defaultdict(list))
    model: str = ""
    connection: tuple[str, str] | None = None
    """Its kind and location."""


@dataclass(frozen=True)
class Left:
    task: Task
    why: str
    code: str


class Plan:
    def __init__(self, pipeline: Pipeline, domain: str, landing: Landing, *, is_chosen: bool) -> None:
        self.pipeline, self.domain = pipeline, domain
        self.pieces: list[Piece] = []
        self.left: list[Left] = []
        self._tables = {task.target.lower(): task.table for task in pipeline.tasks}
        self._catalogue = Catalogue()
        self._code: dict[str, str] = {}
        trees: dict[str, exp.Expr] = {}
        with closing(self._catalogue.database):
            for task in pipeline.tasks:
                try:
                    if task.stage == "staging":
                        self._add(self._table(task, landing, is_chosen))
                    else:
                        trees[task.table] = self._parsed(task)
                except (NotCarried, SourceError) as error:
                    self._leave(task, str(error))
            for task in self._ordered(trees):
                try:
                    self._add(self._result(task, trees[task.table]))
                except NotCarried as error:
                    self._leave(task, str(error))

    def _leave(self, task: Task, why: str) -> None:
        self.left.append(Left(task, why, self._code.get(task.table, "")))

    def _add(self, piece: Piece) -> None:
        task = piece.task
        if task.table != task.target.lower():
            task.notes.append(f"{task.target} is named {task.table} here.")
        if unused := [name for name, value in task.fields.left.items() if value not in (None, "", [], {})]:
            task.notes.append(f"not carried over: {', '.join(unused)}.")
        self.pieces.append(piece)

    def _about(self, task: Task) -> str:
        return " ".join((task.fields.text("description") or f"From {self.pipeline.name}: {task}.").split())

    def _table(self, task: Task, landing: Landing, is_chosen: bool) -> Piece:
        staged, name = stage(task, landing, is_chosen=is_chosen), task.table
        piece = Piece(task, f"silver table, {staged.load} load", connection=(staged.kind, staged.location))
        options = spell_options(staged.options | ({"columns": "listed"} if staged.fields else {}))
        row = {"table": name, "object": spell_text(staged.object), "load": staged.load, "options": options}
        piece.seeds["tables"].append(row | {"description": spell_text(self._about(task))})
        for each in staged.fields:
            column = {"table": name, "column": each.name}
            typed = {"source_column": spell_text(each.source), "type": each.type}
            typed["exact"] = "true" if each.is_guessed and each.type != "text" else ""
            piece.seeds["columns"].append(column | typed | {"format": staged.formats.get(each.type, "")})
            # Spark does not enforce this on files, so such rows still count.
            if each.is_required:
                piece.seeds["rules"].append(column | {"rule": "not_null", "action": "warn"})
        if staged.fields:
            self._catalogue.add(name, staged.fields)
        return piece

    def _parsed(self, task: Task) -> exp.Expr:
        language = task.fields.text("code.lang", "lang").lower()
        sql = task.code("sql") if language in ("", "sql") else ""
        if not sql.strip():
            self._code[task.table] = code = task.code(language or "python")
            raise NotCarried(
                f"it is {language or 'python'}. Write it as a dbt model." if code else "it has no sql."
            )
        self._code[task.table] = sql
        tree = parse(sql)
        for table in tables_read(tree):
            schema = ".".join(part.name for part in table.parts[:-1]).lower()
            if table.name.lower() not in self._tables or schema not in ("", self.pipeline.name.lower()):
                name = ".".join(part.name or part.sql("spark") for part in table.parts)
                raise NotCarried(
                    f"it reads {name}, which no task makes. Onboard that, and write a dbt model."
                )
        return renamed_tables(tree, self._tables)

    def _ordered(self, trees: dict[str, exp.Expr]) -> list[Task]:
        tasks = {task.table: task for task in self.pipeline.tasks}
        reads = {name: sorted({table.name for table in tables_read(tree)}) for name, tree in trees.items()}
        while True:
            try:
                return [tasks[name] for name in TopologicalSorter(reads).static_order() if name in reads]
            except CycleError as error:
                for name in dict.fromkeys(error.args[1]):
                    self._leave(tasks[name], f"it reads its own result: {' > '.join(error.args[1])}.")
                    del reads[name]

    def _result(self, task: Task, tree: exp.Expr) -> Piece:
        for table in tables_read(tree):
            if table.name not in self._catalogue.types:
                is_left = any(left.task.table == table.name for left in self.left)
                why = "was not carried over" if is_left else "has no schema, and no files to take one from"
                raise NotCarried(f"it reads {table.name}, which {why}.")
        task.fields.take("type")
        outputs, about, name = task.outputs(), self._about(task), task.table
        query = self._catalogue.bind(name, tree)
        task.notes += query.notes
        if tree.args.get("order") and not tree.args.get("limit"):
            task.notes.append("a table keeps no order, so its readers need their own order by.")
        options = {"materialized": "view"} if outputs == {"view"} else {}
        copy = {"publish": "parquet"} if "file" in outputs and task.stage == "serving" else {}
        if copy:
            task.notes.append("its file is published as Parquet. For Delta, change that to publish=delta.")
        if rows := mart_rows(query):
            piece = Piece(task, "mart")
            rows[0] |= {"options": spell_options(options | copy), "description": spell_text(about)}
            piece.seeds["marts"] = [{"mart": name} | row for row in rows]
            return piece
        piece = Piece(task, "dbt model", model=model_text(query, self.domain, about, is_view=bool(options)))
        if copy:
            # Only marts are published.
            options = {"materialized": "view", **copy, "publish_as": name}
            row = {"kind": "from", "name": "result", "expression": name, "options": spell_options(options)}
            piece.seeds["marts"].append({"mart": f"{name}_file"} | row)
        return piece
