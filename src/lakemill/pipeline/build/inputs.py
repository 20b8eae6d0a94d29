"""All that decides whether dbt has work for a generated model: files, environment and warehouse."""

import hashlib
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

import yaml

from lakemill.pipeline.build.copying import FOLDERS
from lakemill.project import Project
from lakemill.seeds.models import HEADING
from lakemill.seeds.reading import domain_names
from lakemill.seeds.records import Mart, Selection, Table
from lakemill.warehouse import Warehouse, salt

# With one of these, a macro may render otherwise though no file has changed.
OUTSIDE = (
    r"env_var|run_query|statement\s*\(|adapter\s*\.\s*(?!dispatch|quote)|datetime|run_started_at|invocation_|random"
    r"|fetch_row|selected_resources|\b(flags|graph|context|builtins)\b"
)
UNSTEADY_SETTINGS = re.compile(rb"env_var|on[-_]run[-_]|run_started_at|datetime|invocation_")
# They name a run or open the warehouse, and its marks say which warehouse that is.
IGNORED_VARIABLES = re.compile("RUN_ID|TOKEN|SECRET|PASSWORD")

_MARKS = """
select domain, table_name, 'loads' as part, count(*) as entries, cast(max(loaded_at) as string) as latest,
    '' as run_id
from ops.loads where domain in ({domains}) and (status <> 'unchanged' or {columns} is not null)
group by domain, table_name
union all
select domain, table_name, 'builds', count(*), cast(max(built_at) as string), max_by(run_id, build)
from ops.builds where domain in ({domains})
group by domain, table_name
"""


class Mark(NamedTuple):
    """A model's rows in `ops.loads` or `ops.builds`. Any row added or removed changes it."""

    entries: int
    latest: str
    run_id: str


Marks = Mapping[tuple[str, str], Mark]
"""By model, and `loads` or `builds`."""


def digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:32]


def project_digest(project: Project) -> str | None:
    """Covers all but the domains' seeds and plans. None when dbt's work may hang on something unseen."""
    root = project.root
    variables = sorted(
        (name, value)
        for name, value in os.environ.items()
        if name.startswith(("DBT_", "LAKEMILL_")) and not IGNORED_VARIABLES.search(name)
    )
    settings = yaml.safe_load((root / "dbt_project.yml").read_bytes())
    named = {key: settings.get(key, default) for key, default in FOLDERS.items()}
    packages = root / settings.get("packages-install-path", "dbt_packages")
    if "{" in f"{list(named.values())}{packages}" or any("FULL_REFRESH" in name for name, _ in variables):
        return None
    package_names = [re.escape(folder.name) for folder in packages.glob("*") if folder.name != "lakemill"]
    outside = re.compile("|".join([OUTSIDE, *package_names]).encode())
    own_macros = {file for folder in named["macro-paths"] for file in _files(root / folder)}
    ours = {*_files(root / "macros" / "lakemill"), *_files(packages / "lakemill")}
    own_macros -= ours

    files = [*root.glob("*.yml"), *root.glob(".dbtignore"), *project.seeds.glob("*.*"), *_files(packages)]
    files += (file for folders in named.values() for folder in folders for file in _files(root / folder))
    domains = {project.seeds / name for name in domain_names(project)}
    files = [
        file
        for file in files
        if file.parent not in domains and file.name not in ("_seeds.yml", "_sources.json")
    ]
    contents = []
    for file in sorted(filter(Path.is_file, files), key=str):
        if (text := file.read_bytes()).startswith(HEADING.encode()):
            continue
        is_settings = file.suffix in (".yml", ".yaml") and (file.parent != root or file.stem == "dbt_project")
        if (is_settings and file not in ours and UNSTEADY_SETTINGS.search(text)) or (
            file in own_macros and outside.search(text)
        ):
            return None
        contents.append((str(file), hashlib.sha256(text).digest()))
    return digest(project.target, variables, contents)


def seed_digests(project: Project, domains: Iterable[str]) -> dict[str, str]:
    """With each file's time, so that an edit made and undone during a build shows too."""
    return {
        domain: digest(
            [(f.name, f.stat().st_mtime_ns, f.read_bytes()) for f in sorted(_files(project.seeds / domain))]
        )
        for domain in domains
    }


def read_marks(warehouse: Warehouse, domains: Iterable[str]) -> Marks:
    listed = ", ".join(map(warehouse.literal, domains))
    return {
        (f"{row['domain']}__{row['table_name']}", row["part"]): Mark(
            row["entries"], row["latest"], row["run_id"]
        )
        for row in warehouse.rows(_MARKS.format(domains=listed, columns=warehouse.quote("columns")))
    }


def salt_id(warehouse: Warehouse, selection: Selection) -> str | None:
    """A new salt rebuilds the tables that hash."""
    tables: list[Table | Mart] = [*selection.tables, *selection.marts]
    if not any(rule.name == "hash" for table in tables for rule in table.rules):
        return None
    return str(warehouse.rows(f"select max(id) as id from {salt.SCHEMA}.{salt.TABLE}")[0]["id"])


def existing_models(warehouse: Warehouse, selection: Selection) -> set[str]:
    """The selected generated models whose table or view is there."""
    found: set[str] = set()
    for layer, tables in (("silver", selection.tables), ("gold", selection.marts)):
        present = {
            f"{domain}__{name}"
            for domain in {table.domain for table in tables}
            for name in warehouse.tables(f"{domain}_{layer}")
        }
        found |= present & {table.model for table in tables}
    return found


def _files(folder: Path) -> Iterator[Path]:
    for parent, _, names in os.walk(folder, followlinks=True):
        yield from (Path(parent, name) for name in names)
