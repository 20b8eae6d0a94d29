"""`lakemill init`: a new project, from the one that ships with the package."""

import json
from importlib.metadata import distribution
from pathlib import Path

from lakemill import template
from lakemill.authoring.scaffold.example import write_example_data
from lakemill.errors import UsageError
from lakemill.seeds.editing import write_files
from lakemill.seeds.names import snake_case

SHARED = (
    "dbt_project.yml",
    "profiles.yml",
    "packages.yml",
    "selectors.yml",
    ".dbtignore",
    ".sqlfluff",
    ".pre-commit-config.yaml",
    ".github/workflows/domains.yml",
    "macros/lakemill",
)
EXAMPLE = ("seeds", "models", "expectations", "migrations", "assets")
# Under other names in the package, so that git and linters do not take them for its own.
OWN = {
    "Makefile": "Makefile.in",
    "README.md": "README.md.in",
    "pyproject.toml": "pyproject.toml.in",
    ".gitignore": "gitignore.in",
}


def create_project(root: Path, *, empty: bool, more: dict[str, bytes] | None = None) -> None:
    """Write all but what `sync` generates. No file that exists is overwritten."""
    # dbt creates the DuckDB file, but not its folder.
    files = {"warehouse/.gitkeep": b"", **(more or {})}
    for part in SHARED if empty else SHARED + EXAMPLE:
        files |= template.shipped(part)
    name = snake_case(root.name).encode("ascii", "ignore").strip(b"_") or b"lakehouse"
    for file, source in OWN.items():
        content = (Path(__file__).parent / "files" / source).read_bytes().replace(b"\r\n", b"\n")
        files[file] = content.replace(b"@NAME@", name).replace(
            b"@LAKEMILL@", json.dumps(_requirement()).encode()
        )
    if root.exists() and not root.is_dir():
        raise UsageError(f"{root} is a file. Name a new or empty folder.")
    # A repository that was just made on a code host comes with these two.
    for file in ("README.md", ".gitignore"):
        if (root / file).exists():
            kept = (root / file).read_bytes()
            files[file] = kept + b"\n" + files[file] if file == ".gitignore" else kept
    if taken := [
        file for file in files if (root / file).exists() and file not in ("README.md", ".gitignore")
    ]:
        raise UsageError(
            f"{root} already has {taken[0]}, and init overwrites nothing. Name a new or empty folder."
        )
    write_files(root, files)
    if not empty:
        write_example_data(root)


def _requirement() -> str:
    """Asks for this very lakemill, from wherever it was installed."""
    installed = distribution("lakemill")
    origin = json.loads(installed.read_text("direct_url.json") or "{}")
    if not origin:
        return f"lakemill[lint]=={installed.version}"
    if vcs := origin.get("vcs_info"):
        return f"lakemill[lint] @ {vcs['vcs']}+{origin['url']}@{vcs['commit_id']}"
    return f"lakemill[lint] @ {origin['url']}"
