"""sqlfluff on hand-written models, and on the SQL that the macros render for the others."""

from collections.abc import Iterator, Mapping
from importlib.util import find_spec

from lakemill.errors import UsageError
from lakemill.project import Project
from lakemill.seeds.models import model_files
from lakemill.seeds.records import Selection
from lakemill.warehouse import traits

# Nobody edits rendered SQL, so only what could make it wrong is asked of it, and not its layout.
RENDERED_RULES = "AL04,AL08,AM01,AM02,AM07,AM08,CV05,ST03,ST04"


def require_sqlfluff() -> None:
    if not find_spec("sqlfluff"):
        raise UsageError('Linting needs its extra: pip install "lakemill[lint]"')


def hand_written_faults(project: Project, selection: Selection) -> Iterator[str]:
    for domain in selection.whole_domains:
        for file, is_generated in model_files(project.root, domain):
            if not is_generated and file.endswith(".sql"):
                yield from _faults(project, file, (project.root / file).read_text("utf-8-sig"), {})


def rendered_faults(project: Project, rendered: Mapping[str, str]) -> Iterator[str]:
    """`rendered` has the SQL of each model, by the file that dbt wrote it to."""
    dialect = traits(project).dialect
    for file, sql in rendered.items():
        yield from _faults(
            project, file, sql, {"templater": "raw", "dialect": dialect, "rules": RENDERED_RULES}
        )


def _faults(project: Project, file: str, sql: str, overrides: dict[str, str]) -> Iterator[str]:
    from sqlfluff.core import FluffConfig, Linter

    config = FluffConfig.from_path(str(project.root), overrides=dict(overrides))
    for fault in Linter(config=config).lint_string(sql, fname=str(project.root / file)).get_violations():
        yield f"{file}:{fault.line_no}: {fault.rule_code()} {' '.join(fault.desc().split())[:300]}"
