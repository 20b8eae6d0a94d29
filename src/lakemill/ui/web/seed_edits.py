"""The rows of a seed that concern some tables, as the unit of editing.

An edit names the version of the rows that it began from. So two people can save different tables of one file,
and neither can overwrite the other's change to the same table.
"""

import hashlib
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, Field, StringConstraints

from lakemill.seeds.assets import ASSETS
from lakemill.seeds.editing import seed_path
from lakemill.seeds.layout import BY_NAME, DOMAIN_FILES
from lakemill.seeds.names import matches
from lakemill.seeds.sheet import MAX_BYTES, Sheet, header_key, read_sheet
from lakemill.ui.web.refusals import Refusal
from lakemill.ui.web.saved_seeds import file_stamp
from lakemill_sources.text import best_reading

LAYOUTS = {**BY_NAME, "assets": ASSETS}
SeedName = Literal["tables", "columns", "rules", "marts", "blueprints", "connections", "assets"]
ADMINS_SEEDS = ("connections", "assets")
"""A connection can name any file or host, and an asset's row says who may promote it."""
Cells = dict[str, str]
MOST_CELLS = 1000
# Without `fail_fast`, a million wrong values would make a million messages.
Cell = Annotated[str, StringConstraints(max_length=100_000)]
Names = Annotated[list[str], Field(max_length=10_000, fail_fast=True)]


def _of_few_cells(row: Any) -> Any:
    if isinstance(row, dict) and len(row) > MOST_CELLS:
        raise ValueError(f"a row has up to {MOST_CELLS:,} cells")
    return row


Rows = Annotated[list[Annotated[dict[str, Cell], BeforeValidator(_of_few_cells)]], Field(fail_fast=True)]


class Scope(BaseModel):
    seed: SeedName
    domain: str = Field("", description="Blank for blueprints, connections and assets.")
    tables: Names = Field([], description="Only the rows about these tables or marts. By default all.")

    @property
    def file(self) -> str:
        return ASSETS.path() if self.seed == "assets" else seed_path(self.seed, self.domain)


class Edit(Scope):
    version: str = Field(description="As it was read. The edit is refused if those rows have changed since.")
    rows: Rows = Field(description="All the rows of the scope as they should be, each by header.")
    text: str | None = Field(None, description="In place of `rows`, for a file that was read as `text`.")


@dataclass(frozen=True)
class Applied:
    edit: Edit
    content: bytes
    """The whole file."""
    positions: dict[int, int]
    """For each of the file's rows that the edit gave, its index in the edit."""
    removed: list[Cells]
    added: list[Cells]


def sheet_of(root: Path, scope: Scope) -> Sheet:
    return _read(root, scope.file, scope.seed, file_stamp(root / scope.file))


@lru_cache(maxsize=24)
def _read(root: Path, file: str, seed: str, stamp: object) -> Sheet:
    return read_sheet(root, file, LAYOUTS[seed])


def indexes(sheet: Sheet, scope: Scope) -> list[int]:
    """A rule for a pattern of tables belongs to each table that it fits."""
    if not scope.tables or LAYOUTS[scope.seed] not in DOMAIN_FILES:
        return list(range(len(sheet.rows)))
    key, wanted = LAYOUTS[scope.seed].headers[0], {table.lower() for table in scope.tables}
    return [
        index
        for index, row in enumerate(sheet.rows)
        if (name := row[key].lower()) in wanted or ("*" in name and any(matches(name, t) for t in wanted))
    ]


def filled(row: Cells) -> Cells:
    return {header: cell for header, cell in row.items() if cell}


def typed_rows(rows: Sequence[Cells]) -> list[Cells]:
    return [filled({header_key(header): _plain(cell) for header, cell in row.items()}) for row in rows]


def read_scope(root: Path, scope: Scope) -> dict:
    """A file that cannot be split into rows comes whole, as `text`, so that it can be mended."""
    sheet = sheet_of(root, scope)
    found = {"file": scope.file, "headers": [*dict.fromkeys([*LAYOUTS[scope.seed].headers, *sheet.headers])]}
    if sheet.problems:
        text = _text(root / scope.file)
        problems = [{"line": each.place.line, "message": each.message} for each in sheet.problems[:50]]
        return found | {"version": _version([{"": text}]), "rows": [], "text": text, "problems": problems}
    rows = [filled(sheet.rows[index]) for index in indexes(sheet, scope)]
    return found | {"version": _version(rows), "rows": rows}


def _text(path: Path) -> str:
    """Blank for what is not text, such as a workbook."""
    content = path.read_bytes() if path.stat().st_size <= MAX_BYTES else b""
    text = str(best_reading(content) or "") if not content.startswith((b"PK\x03\x04", b"\xd0\xcf")) else ""
    return "" if "\0" in text else text.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def apply_edits(root: Path, edits: Sequence[Edit]) -> list[Applied]:
    """What the files would hold. Edits that change nothing are left out."""
    if len({edit.file for edit in edits}) < len(edits):
        raise Refusal(400, "Two edits name the same seed. Put its rows in one.")
    applied = [_apply(root, edit) for edit in edits]
    return [each for each in applied if each.added or each.removed or each.edit.text is not None]


def _conflict(edit: Edit) -> Refusal:
    message = f"Someone else has changed these rows of {edit.file} since you opened them."
    return Refusal(409, message, file=edit.file, seed=edit.seed)


def _apply_text(root: Path, edit: Edit, sheet: Sheet) -> Applied:
    if not sheet.problems or _version([{"": _text(root / edit.file)}]) != edit.version:
        raise _conflict(edit)
    if edit.text is None or not _text(root / edit.file):
        raise Refusal(422, str(sheet.problems[0]))
    content = edit.text.encode(errors="replace")
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "seed.csv").write_bytes(content)
        mended = read_sheet(Path(folder), "seed.csv", LAYOUTS[edit.seed])
    if mended.problems:
        problems = [
            {
                "file": edit.file,
                "seed": edit.seed,
                "line": each.place.line,
                "message": each.message,
                "is_new": True,
            }
            for each in mended.problems[:50]
        ]
        raise Refusal(422, f"Line {problems[0]['line']}: {problems[0]['message']}", problems=problems)
    old, new = ([filled(row) for row in each.rows] for each in (sheet, mended))
    before, after = set(map(_key, old)), set(map(_key, new))
    removed, added = [r for r in old if _key(r) not in after], [r for r in new if _key(r) not in before]
    return Applied(edit, content, {}, removed, added)


def _apply(root: Path, edit: Edit) -> Applied:
    sheet = sheet_of(root, edit)
    if sheet.problems or edit.text is not None:
        return _apply_text(root, edit, sheet)
    places = indexes(sheet, edit)
    old = [filled(sheet.rows[index]) for index in places]
    typed = typed_rows(edit.rows)
    numbers = [number for number, row in enumerate(typed) if row]
    new = [typed[number] for number in numbers]
    # A save whose answer was lost is sent again, and finds its own rows.
    if _version(old) != edit.version and old != new:
        raise _conflict(edit)
    headers = dict(sheet.headers)
    for header in (header for row in new for header in row if header not in headers):
        if header not in LAYOUTS[edit.seed].known:
            raise Refusal(400, f'{edit.file} has no column "{header}".')
        headers[header] = header

    # Rules act in file order, so each row stays where it was among the rows of other tables.
    instead: dict[int, list[int]] = {}
    removed, added = [], []
    for is_same, olds, news in _blocks(list(map(_key, old)), list(map(_key, new))):
        for number, index in enumerate(news):
            anchor = olds[min(number, len(olds) - 1)] if olds else max(olds.start - 1, 0)
            instead.setdefault(places[anchor] if places else len(sheet.rows), []).append(index)
        if not is_same:
            removed += [old[index] for index in olds]
            added += [new[index] for index in news]
    rows: list[Cells] = []
    positions, taken = {}, set(places)
    for place in range(len(sheet.rows) + 1):
        if place < len(sheet.rows) and place not in taken:
            rows.append(sheet.rows[place])
        for index in instead.get(place, ()):
            positions[len(rows)] = numbers[index]
            rows.append(new[index])
    content = Sheet(edit.file, headers).render(rows, sheet.delimiter).encode(errors="replace")
    return Applied(edit, content, positions, removed, added)


def _blocks(old: list[str], new: list[str]) -> Iterator[tuple[bool, range, range]]:
    """Runs of rows that are the same or differ. The common ends go first, since most edits are small."""
    most = min(len(old), len(new))
    head = next((n for n in range(most) if old[n] != new[n]), most)
    tail = next((n for n in range(most - head) if old[-n - 1] != new[-n - 1]), most - head)
    yield True, range(head), range(head)
    middle = old[head : len(old) - tail], new[head : len(new) - tail]
    # Matching takes quadratic time, so past this size the rows between two changes count as changed.
    if len(middle[0]) * len(middle[1]) > 5_000**2:
        yield False, range(head, len(old) - tail), range(head, len(new) - tail)
    else:
        for tag, a, b, c, d in SequenceMatcher(None, *middle).get_opcodes():
            yield tag == "equal", range(head + a, head + b), range(head + c, head + d)
    yield True, range(len(old) - tail, len(old)), range(len(new) - tail, len(new))


def _plain(cell: str) -> str:
    return cell.strip().replace("\r\n", "\n").replace("\r", "\n")


def _key(row: Cells) -> str:
    return repr(sorted(row.items()))


def _version(rows: list[Cells]) -> str:
    return hashlib.sha256("\n".join(map(_key, rows)).encode()).hexdigest()[:24]
