"""Adds a plan to the project. What the domain already has stays as it is, and a failure changes nothing."""

from collections.abc import Sequence
from itertools import count
from pathlib import Path

from lakemill import kinds
from lakemill.authoring.importing.models import Row
from lakemill.authoring.importing.plan import Piece
from lakemill.project import Project
from lakemill.seeds import editing, read_seeds
from lakemill.seeds.cells import spell_text
from lakemill.seeds.models import model_files

SEEDS = ("tables", "columns", "rules", "marts")


def existing_names(project: Project, domain: str) -> set[str]:
    names = {row.get("table", "") for row in editing.read_rows(project, "tables", domain)}
    names |= {row.get("mart", "") for row in editing.read_rows(project, "marts", domain)}
    own = (file for file, is_generated in model_files(project.root, domain) if not is_generated)
    return {name.lower() for name in names} | {Path(file).stem.partition("__")[2] for file in own}


def write(project: Project, domain: str, pieces: Sequence[Piece], notes: str) -> Path:
    """Returns the file that holds the notes."""
    folder = project.root / "models" / domain
    files = {folder / f"{domain}__{piece.task.table}.sql": piece.model for piece in pieces if piece.model}
    numbered = (folder / f"import_notes{f'_{n}' * (n > 1)}.txt" for n in count(1))
    noted = next(path for path in numbered if not path.exists() or path.read_bytes() == notes.encode())
    seeds = [editing.seed_path("connections"), *(editing.seed_path(seed, domain) for seed in SEEDS)]
    with editing.undone_on_failure([*(project.root / seed for seed in seeds), *files, noted]):
        _connect(project, domain, pieces)
        for seed in SEEDS:
            if rows := [row for piece in pieces for row in piece.seeds[seed]]:
                editing.append_rows(project, seed, domain, rows)
        for path, text in {**files, noted: notes}.items():
            editing.write_file(path, text.encode())
        if (project.seeds / domain).is_dir():
            read_seeds(project, [domain])
    return noted


def _connect(project: Project, domain: str, pieces: Sequence[Piece]) -> None:
    known = editing.read_rows(project, "connections")
    added: list[Row] = []
    names: dict[tuple[str, str], str] = {}
    for piece in pieces:
        if piece.connection and piece.connection not in names:
            kind, location = piece.connection
            is_folder = kinds.kind(kind).reads_folder
            if is_folder and Path(location).is_relative_to(project.root):
                location = Path(location).relative_to(project.root).as_posix()
            row = {"kind": kind, "location": spell_text(location)}
            stem = f"{domain[:80]}_{'landing' if is_folder else 'database'}"
            by_name = {each.get("connection", "").lower(): each for each in known + added}
            for name in (stem + f"_{n}" * (n > 1) for n in count(1)):
                if name not in by_name:
                    added.append({"connection": name} | row)
                elif not row.items() <= by_name[name].items():
                    continue
                names[piece.connection] = name
                break
        if piece.connection:
            piece.seeds["tables"][0]["connection"] = names[piece.connection]
    if added:
        editing.append_rows(project, "connections", "", added)
