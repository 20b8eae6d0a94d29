"""Which files of a folder make one table: those whose paths differ only in numbers and dates."""

import io
import posixpath
import re
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from copy import deepcopy
from dataclasses import replace
from fnmatch import fnmatchcase

from python_calamine import CalamineError, CalamineWorkbook

from lakemill.errors import UsageError
from lakemill.kinds import Request
from lakemill.kinds._layout import layout_of
from lakemill.kinds.files import location_of, storage_of
from lakemill.onboard.sample import Sample
from lakemill_sources.contract import Reading
from lakemill_sources.files.folder import File, Folder
from lakemill_sources.files.layout import Unreadable
from lakemill_sources.files.reader import Reader
from lakemill_sources.files.workbook import MAX_WORKBOOK, check_size, is_notes, visible_sheets

_MOST_FILES = 12
_GENERIC_SHEET = re.compile(
    r"(?i)(sheet|table|tab|data|daten|tabelle|feuil|feuille|hoja|foglio|blad|planilha|folha|arkusz|list|ark|sayfa"
    r"|лист|工作表|シート|page|export|report)[ _]?(\d[\w.]*)?( \(\d+\))?"
)
# Three digits or more, so that region1 and region2 stay apart, but part-00001 and 2026-01-31 do not.
_SERIAL = r"(?<==)[^/]+(?=/)|(?<=part-)[^.]+|\d+(?:[-_T.:]\d+)+|\d{3,}|(?:^|(?<=[/_ -]))\d+(?=[/.])"


def file_samples(request: Request, patterns: Sequence[str], notes: list[str]) -> list[Sample]:
    folder = Folder(location_of(request), storage_of(request))
    reader = Reader(layout_of(request), Reading())
    files: dict[str, File] = {}
    for pattern in patterns or ["**"]:
        found = [file for file in folder.find(pattern) if reader.format_of(file.name)]
        found = [file for file in found if not re.search(r"(?i)(^|/)(licen[cs]e|readme)[^/]*$", file.name)]
        if not found:
            raise UsageError(f'No data file matches "{pattern}" in {folder.shown}.')
        files |= {file.name: file for file in found}
    samples = []
    for pattern, names in (
        {folder.only: list(files)} if folder.only else _groups(folder, list(files))
    ).items():
        is_book = reader.format_of(names[0]) == "excel" and "sheet" not in request.feed.options
        is_json = reader.format_of(names[0]) in ("json", "jsonl")
        sheets = _sheets(folder, files[names[0]]) if is_book else {}
        spread = _spread(names) if re.search(r"[*?]", pattern) else []
        sample = Sample(
            _as_object(pattern),
            name_of(pattern, folder.root),
            files=spread,
            is_complete=len(spread) in (0, len(names)),
            is_sparse=is_json,
            names_matter=bool(re.search(r"[*?]", re.sub(r"[^/]*=[^/]*/|part-[^/]*$", "", pattern))),
            long_name=_long_name(pattern, names[0], folder.root),
        )
        tables = [sheet for sheet, is_table in sheets.items() if is_table]
        chosen = request.feed.options.get("sheet", "")
        if chosen and not _GENERIC_SHEET.fullmatch(chosen):
            sample.name, sample.long_name = chosen, f"{sample.name} {chosen}"
        if len(sheets) < 2 or not tables:
            samples.append(sample)
            continue
        if left_out := [sheet for sheet in sheets if sheet not in tables]:
            notes.append(
                f"{sample.object}: left out, as they hold only notes: {', '.join(left_out)}. "
                "To take one, give --options sheet=NAME."
            )
        for sheet in tables:
            own = replace(deepcopy(sample), options={"sheet": sheet})
            if len(tables) > 1:
                says_little = _GENERIC_SHEET.fullmatch(sheet.strip()) or not sheet[:1].isalpha()
                own.name = f"{sample.name} {sheet}" if says_little else sheet
                own.long_name = f"{sample.long_name if says_little else sample.name} {sheet}"
            samples.append(own)
    return samples


def _long_name(pattern: str, first: str, root: str) -> str:
    """With the file's folder, or else as the first file is called."""
    name = name_of(pattern, root)
    folders = [
        folder for folder in pattern.split("/")[:-1] if not re.search(r"[*?=]", folder) and folder != name
    ]
    if folders:
        return f"{folders[-1]} {name}"
    return name_of(first, root) if first != pattern else f"{name} {first.rpartition('.')[2]}"


def spread_of(request: Request) -> list[str]:
    """Some of the files that the request's object matches."""
    found = Folder(location_of(request), storage_of(request)).find(request.feed.object)
    return _spread([file.name for file in sorted(found, key=File.natural_order)]) if found else []


def _spread(names: list[str]) -> list[str]:
    """From the first to the last, since a layout or a date's spelling may have changed on the way."""
    indexes = {(len(names) - 1) * step // (_MOST_FILES - 1) for step in range(_MOST_FILES)}
    return [_as_object(names[index]) for index in sorted(indexes)]


def _groups(folder: Folder, names: list[str]) -> dict[str, list[str]]:
    parents = {parent for name in names if name.endswith(".parquet") for parent in _parents(name)}
    deltas = {parent for parent in parents if folder.fs.isdir(folder.path_of(f"{parent}/_delta_log"))}
    alike: dict[str, list[str]] = defaultdict(list)
    for name in names:
        delta = next((parent for parent in _parents(name) if parent in deltas), "")
        alike[delta or re.sub(_SERIAL, "*", name)].append(name)
    groups: dict[str, list[str]] = defaultdict(list)
    for pattern, members in alike.items():
        if "*" in pattern and sum(_covers(pattern, name) for name in names) > len(members):
            # A star would take another table's files too, so each digit stands for one character.
            narrower = {name: re.sub(_SERIAL, _any_digits, name) for name in members}
            others = set(names).difference(members)
            too_wide = {
                each for each in set(narrower.values()) if any(_covers(each, name) for name in others)
            }
            for name, each in narrower.items():
                groups[name if each in too_wide else each].append(name)
        else:
            groups[pattern] = members
    return groups


def _as_object(name: str) -> str:
    """In an object, a backslash separates folders."""
    return name.replace("\\", "?")


def _any_digits(serial: re.Match[str]) -> str:
    return re.sub(r"\d", "?", serial[0])


def _covers(pattern: str, name: str) -> bool:
    return name.count("/") == pattern.count("/") and fnmatchcase(
        name.lower(), pattern.lower().replace("[", "[[]")
    )


def _parents(name: str) -> Iterator[str]:
    while name := posixpath.dirname(name).rstrip("/"):
        yield name


def name_of(pattern: str, root: str) -> str:
    """The innermost part of the path that says something."""
    *folders, file = [posixpath.basename(root.rstrip("/")), *pattern.split("/")]
    parts = [re.sub(r"(\.(\w{2,7}|gz))+$", "", file), *reversed(folders)]
    words = (re.sub(r"[*?]", "", part).strip("-_. ") for part in parts if "=" not in part)
    return next((word for word in words if word.lower() not in ("", "part", "data")), "data")


def _sheets(folder: Folder, file: File) -> dict[str, bool]:
    """Whether each sheet that is visible and holds something is a table. The reader explains a broken one."""
    with folder.open(file) as stream:
        try:
            content = io.BytesIO(stream.read(MAX_WORKBOOK + 1))
            check_size(content, lambda note: None)
            content.seek(0)
            book = CalamineWorkbook.from_filelike(content)
            shown = visible_sheets(book)
            sheets = (
                book.get_sheet_by_name(name, load_merged_cells=False) for name in shown if len(shown) > 1
            )
            return {sheet.name: not is_notes(sheet) for sheet in sheets if sheet.height}
        except (CalamineError, Unreadable, zipfile.BadZipFile, zlib.error, EOFError):
            return {}
