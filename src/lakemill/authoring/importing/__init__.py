"""`lakemill import CONFIG.json`: a configuration of Azure's config-driven data pipeline, as a domain."""

import textwrap
from dataclasses import dataclass
from pathlib import Path

from lakemill.authoring.importing.config import identifier, read_pipeline
from lakemill.authoring.importing.landing import Landing
from lakemill.authoring.importing.plan import Plan
from lakemill.authoring.importing.writing import existing_names, write
from lakemill.errors import UsageError
from lakemill.project import Project
from lakemill.seeds import SeedProblems

__all__ = ["Imported", "import_pipeline"]


@dataclass(frozen=True)
class Imported:
    domain: str
    made: list[tuple[str, str, str]]
    """Each task, its table, and what that is."""
    notes: list[str]
    left: list[str]
    """The tasks that were not carried over, each with the reason."""
    notes_file: str
    """From the project's root. Blank when nothing was written."""


def import_pipeline(project: Project, file: Path, domain: str = "", landing: str = "") -> Imported:
    """With no `landing`, the files are looked for beside the configuration."""
    pipeline = read_pipeline(file)
    domain = domain or identifier(pipeline.name)
    taken = existing_names(project, domain)
    if "://" not in landing:
        folder = Path(landing).expanduser() if landing else file.parent
        if not folder.is_dir():
            raise UsageError(
                f"--landing names the folder that holds the files, and {landing} is not a folder."
            )
    location = landing.rstrip("/") if "://" in landing else folder.resolve().as_posix()
    plan = Plan(pipeline, domain, Landing(location, file.name), is_chosen=bool(landing))

    new = [piece for piece in plan.pieces if piece.task.table not in taken]
    notes = [f"{piece.task}: {note}" for piece in new for note in piece.task.notes]
    if kept := [piece.task.table for piece in plan.pieces if piece.task.table in taken]:
        notes.append(f"Left as they are, since {domain} has them already: {', '.join(kept)}.")
    if pipeline.unused:
        notes.append(f"Not carried over from the top of the file: {', '.join(pipeline.unused)}.")
    if any("incremental" in piece.form for piece in new):
        notes.append("To follow the streams, use: lakemill run --continuous")
    left = [each for each in plan.left if each.task.table not in taken]
    reasons = [f"{each.task}: {each.why}" for each in left]
    noted = ""
    if new or left:
        with_code = (
            f"Not carried over: {why}\n{textwrap.indent(each.code, '    ')}"
            for why, each in zip(reasons, left, strict=True)
        )
        text = "\n".join([f"Imported from {file.name}.", "", *notes, "", *with_code]).rstrip() + "\n"
        try:
            noted = write(project, domain, new, text).relative_to(project.root).as_posix()
        except SeedProblems as error:
            raise UsageError(
                f"Nothing was imported, since the seeds would have these mistakes:\n{error}"
            ) from None
    made = [(str(piece.task), piece.task.table, piece.form) for piece in new]
    return Imported(domain, made, notes, reasons, noted)
