"""Runs dbt in this process, on no more of the project than a selection needs."""

import contextlib
import hashlib
import os
import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import Any
from unittest import mock

import networkx
from dbt.cli.main import dbtRunner
from dbt.exceptions import TargetNotFoundError
from dbt.graph import NodeSelector
from dbt.parser import read_files
from pathspec import PathSpec

from lakemill.project import Project
from lakemill.seeds.reading import domain_names
from lakemill.seeds.records import Selection

REF = re.compile(r"""ref\(\s*["'](\w+?)__""")


def invoke(
    project: Project,
    selection: Selection,
    arguments: Sequence[str],
    settings: Mapping[str, str],
    on_event: Callable[[Any], None] = lambda event: None,
) -> Any:
    """Run one dbt command, with `settings` in its environment. The result's type depends on the command."""
    needed = _needed_domains(project, selection)
    others = sorted(set(domain_names(project)) - needed)
    command = [
        *arguments,
        "--profiles-dir",
        str(project.root.absolute()),
        "--log-level",
        "none",
        "--log-level-file",
        "info",
        "--no-write-json",
    ]
    with _inside(project, settings):
        runner = dbtRunner(callbacks=[on_event])
        if others:
            # Its own folder keeps dbt's parse cache of the whole project warm too.
            folder = project.work / "dbt" / hashlib.sha256(" ".join(sorted(needed)).encode()).hexdigest()[:12]
            with _ignoring(others):
                outcome = runner.invoke([*command, "--target-path", str(folder)])
            if not isinstance(outcome.exception, TargetNotFoundError):
                return outcome
        return runner.invoke(command)


@contextlib.contextmanager
def passing_over(models: Collection[str]) -> Iterator[set[str]]:
    """Keeps these models from dbt's queue, unless they follow a node that stays. Gives those kept out.

    `--exclude` would drop their tests too, and searches the whole project once for each name.
    """
    passed: set[str] = set()
    select = NodeSelector.get_selected

    def get_selected(selector: NodeSelector, *arguments: Any, **options: Any) -> set[Any]:
        chosen, manifest = select(selector, *arguments, **options), selector.manifest
        idle = {
            key: node.name
            for key, node in manifest.nodes.items()
            if key in chosen and node.name in models and node.config.get("materialized") in ("silver", "gold")
        }
        unit_tested = {key for test in manifest.unit_tests.values() for key in test.depends_on.nodes}
        due = {key for key in chosen if key not in idle or key in unit_tested}
        # This graph has an edge from each test to what its failure would stop.
        for layer in networkx.bfs_layers(selector.full_graph.graph, list(due)):
            due.update(chosen.intersection(layer))
        passed.clear()
        passed.update(name for key, name in idle.items() if key not in due)
        return due

    with mock.patch.object(NodeSelector, "get_selected", get_selected if models else select):
        yield passed


def _needed_domains(project: Project, selection: Selection) -> set[str]:
    """The domains that the selection's models read, at any remove."""
    needed: set[str] = set()
    waiting = set(selection.domains)
    if waiting >= set(domain_names(project)):
        return waiting
    while waiting:
        needed.add(name := waiting.pop())
        for file in (project.root / "models" / name).rglob("*.*"):
            waiting |= set(REF.findall(file.read_text("utf-8", "replace"))) - needed
    return needed


@contextlib.contextmanager
def _ignoring(domains: Sequence[str]) -> Iterator[None]:
    """As if `.dbtignore` listed these domains. Narrowing `model-paths` would lose folders' settings."""
    own_spec = read_files.generate_dbt_ignore_spec
    folders = PathSpec.from_lines("gitwildmatch", [f"/models/{name}/" for name in domains])

    def spec(root: str) -> PathSpec:
        own = own_spec(root)
        return own + folders if own else folders

    with mock.patch.object(read_files, "generate_dbt_ignore_spec", spec):
        yield


@contextlib.contextmanager
def _inside(project: Project, settings: Mapping[str, str]) -> Iterator[None]:
    with contextlib.chdir(project.root), mock.patch.dict(os.environ, LAKEMILL_TARGET=project.target):
        for name in ("LAKEMILL_DATABASE", "DBT_TARGET", "DBT_PROJECT_DIR"):
            os.environ.pop(name, None)
        os.environ.update(settings)
        try:
            yield
        finally:
            if project.is_local:
                from dbt.adapters.duckdb.connections import DuckDBConnectionManager

                # dbt would hold the file's lock until this process ends.
                DuckDBConnectionManager.close_all_connections()
