"""Changing seed files from a program, without losing what people put in them."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from lakemill.errors import LakemillError, UsageError
from lakemill.project import Project
from lakemill.seeds.layout import BY_NAME, DOMAIN_FILES
from lakemill.seeds.names import identifier_advice, is_identifier
from lakemill.seeds.reading import SeedProblems
from lakemill.seeds.sheet import Sheet, header_key, read_sheet
from lakemill_sources.durable import write_whole

WRITERS = 16


def seed_path(seed: str, domain: str = "") -> str:
    """The file of a seed such as `rules` or `connections`, from the project's root."""
    if seed not in BY_NAME or bool(domain) != (BY_NAME[seed] in DOMAIN_FILES):
        raise UsageError(f'There is no seed "{seed}" {"in a domain" if domain else "outside the domains"}.')
    if domain and not is_identifier(domain):
        raise UsageError(identifier_advice("domain", domain))
    return BY_NAME[seed].path(domain)


def read_rows(project: Project, seed: str, domain: str = "") -> list[dict[str, str]]:
    """The cells as typed, by lower-case header, unknown columns included. An absent file has no rows."""
    sheet = _sheet(project, seed, domain)
    return [{key: row[key] for key in sheet.headers} for row in sheet.rows]


def write_rows(project: Project, seed: str, domain: str, rows: Iterable[Mapping[str, str]]) -> None:
    """Replace a seed's rows. Its headers keep their order and spelling, and new ones go last."""
    sheet = _sheet(project, seed, domain)
    keyed = [{header_key(header): cell for header, cell in row.items()} for row in rows]
    for row in keyed:
        sheet.headers.update({key: key for key, cell in row.items() if cell and key not in sheet.headers})
    # Semicolons tell `sync` that the file's numbers may have decimal commas, so they stay until it runs.
    write_file(project.root / sheet.file, sheet.render(keyed, sheet.delimiter).encode())


def append_rows(project: Project, seed: str, domain: str, rows: Iterable[Mapping[str, str]]) -> None:
    write_rows(project, seed, domain, [*read_rows(project, seed, domain), *rows])


def write_file(path: Path, content: bytes) -> None:
    """Readers see the old file or the new, never a part."""
    try:
        write_whole(path, content)
    except PermissionError as error:
        raise LakemillError(
            f"Cannot write {path}. If Excel has it open, close it there and try again."
        ) from error


def write_files(root: Path, files: Mapping[str, bytes]) -> None:
    """Each write waits for the disk, which takes many at once in little more time than one."""
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(WRITERS) as pool:
        list(pool.map(write_file, (root / file for file in files), files.values()))


def _sheet(project: Project, seed: str, domain: str) -> Sheet:
    file = seed_path(seed, domain)
    sheet = read_sheet(project.root, file, BY_NAME[seed])
    if sheet.problems:
        raise SeedProblems(sheet.problems)
    return sheet


@contextmanager
def undone_on_failure(paths: Sequence[Path]) -> Iterator[None]:
    """Put these files back as they were if the block fails."""
    saved = {path: path.read_bytes() if path.exists() else None for path in paths}
    new_folders = {path.parent for path in paths if not path.parent.exists()}
    try:
        yield
    except BaseException:
        for path, content in saved.items():
            if content is None:
                path.unlink(missing_ok=True)
            elif path.read_bytes() != content:
                write_file(path, content)
        for folder in new_folders:
            with suppress(OSError):
                folder.rmdir()
        raise
