"""What a printed or joined export has among its rows: totals, notes, rulers and its header over again.

A row that says nothing is left out. Any other is marked as a fault, so that it is kept in quarantine.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lakemill_sources.contract import FAULT
from lakemill_sources.files.cell_kinds import VALUES, CellKind, filled, is_ruler, kind_of, loose
from lakemill_sources.files.header import Header
from lakemill_sources.files.layout import Layout, Note, Unreadable
from lakemill_sources.files.totals import TOTAL_WORDS, Mask, Totals, has_total_label

LINE = "\0line"
"""The column in which readers give each row's line. No heading has that name."""

_KEEP = "or `footer_rows=0` to keep it"
_LAST_TOTALS = f"looks like a row of totals. Set `footer_rows=1` to leave it out, {_KEEP}"
_TOTALS = "looks like a row of totals. Set `totals=keep` if it is data"
_NOTE = "looks like a note or a title. Set `footer_rows=0` if every row is data"
_HEADINGS = "looks like a row of headings. Set `header_rows` or `data_row`, or `footer_rows=0` if it is data"
_LEFT_OUT = ""

_NOTE_START = (
    r"(?:sources?|notes?|footnotes?|quellen?|stand|hinweis|anmerkung(?:en)?|fuente|fonte|notas?|bron|источник)"
    r" ?\d* ?:|(?:page|seite|página) \d|[\d.,]+ (?:rows?|records?|lines|items|datensätze|zeilen)(?: \w+)?\W*$"
    r"|\(\d+ rows?|end of (?:report|file|list|data|statement)|copyright |©|# |\*+ ?[^\s*]|[†‡¹²³]"
    r"|(?:\(\w\)|\[\w{1,8}\]|\d\d?[)/]) \S+ "
    r"|(?:date )?(?:generated|printed|exported|downloaded)(?: on| by| at|:| \d)"
)
_IS_NOTE = re.compile(rf"(?:{_NOTE_START})", re.I)
# Arrow looks for the few rows that are worth a closer look.
_SUSPECT = rf"(?i)(?:^|[^a-z])(?:{TOTAL_WORDS})(?:[^a-z]|$)|^\s*(?:\*|{_NOTE_START}|[-=_+|]{{2}})"
_WORD = r"^\s*[(\[]?(?:[A-Za-z]|[^\x00-\xbf€])"
# Below this, compiling a pattern for Arrow costs more than it saves.
_FEW_CELLS = 300
_LABEL_COLUMNS = 3
# Rows wait for the next block, which may show them to be the last, or the parts of a total.
_HELD_ROWS = 2_000


def is_note(cells: Sequence[str]) -> bool:
    """Whether a row's words alone make it a ruler, a note or totals."""
    return is_ruler(cells) or has_total_label(cells) or bool(_IS_NOTE.match(filled(cells)[0]))


def mark_non_data(
    tables: Iterable[pa.Table], header: Header, layout: Layout, note: Note, unit: str = "line"
) -> Iterator[pa.Table]:
    """`tables` have the header's columns as text, LINE, and perhaps FAULT. `unit` names a line."""
    if layout.footer_rows == 0:
        yield from tables
        return
    held: pa.Table | None = None
    done = 0
    for table in tables:
        if held is not None and (end := len(held) - _HELD_ROWS) >= done + _HELD_ROWS:
            yield _Block(held, header, layout, is_first=not done, is_last=False).marked(done, end, note, unit)
            held, done = held.slice(end - _HELD_ROWS), _HELD_ROWS
        held = table if held is None else pa.concat_tables([held, table], promote_options="default")
    if held is not None:
        yield _Block(held, header, layout, is_first=not done, is_last=True).marked(
            done, len(held), note, unit
        )


class _Block:
    def __init__(
        self, table: pa.Table, header: Header, layout: Layout, is_first: bool, is_last: bool
    ) -> None:
        self.table, self.header, self.layout = table, header, layout
        self.is_first, self.is_last = is_first, is_last
        self.columns = table.columns[: len(header.names)]
        self.lines = table[LINE].to_numpy()
        self.named = [column for column, name in enumerate(header.names) if name not in header.unnamed]
        self.value_columns = [column for column, kind in enumerate(header.kinds) if kind in VALUES]
        self.blank = np.array([_mask(pc.utf8_is_space(column), True) for column in self.columns])
        self.widths = len(self.columns) - self.blank.sum(axis=0)
        self.usual_width = np.median(self.widths) if len(table) else 0
        has_faults = FAULT in table.column_names
        self.is_faulty = _mask(table[FAULT].is_valid()) if has_faults else np.zeros(len(table), bool)
        self.verdicts: dict[int, str] = {}
        self._wordy: dict[int, bool] = {}

    def marked(self, start: int, end: int, note: Note, unit: str) -> pa.Table:
        """The rows from `start` to `end`. The others are only there to be compared with."""
        if len(self.table):
            self._find()
        table = self.table.slice(start, end - start)
        verdicts = {row: why for row, why in self.verdicts.items() if start <= row < end}
        if any(verdicts.values()):
            faults = table[FAULT].to_pylist() if FAULT in table.column_names else [None] * len(table)
            for row, why in verdicts.items():
                if why == _LAST_TOTALS or (why and not faults[row - start]):
                    faults[row - start] = f"{unit} {self.lines[row]} {why}"
            table = table.drop_columns([FAULT] * (FAULT in table.column_names))
            table = table.append_column(FAULT, pa.array(faults, pa.string()))
            note(
                "rows that look like totals, notes or titles are quarantined. See `footer_rows` and `totals`."
            )
        if left_out := [row - start for row, why in verdicts.items() if why == _LEFT_OUT]:
            table = table.filter(pa.array(~np.isin(np.arange(len(table)), left_out)))
            note("left out rows that only repeat the header or draw a line.")
        return table

    def cells(self, row: int) -> list[str]:
        return [column[row].as_py() or "" for column in self.columns]

    def _find(self) -> None:
        for row in self._heading_suspects():
            self._check_headings(row)
        suspects = np.flatnonzero(self._suspects() | self._lone_words()).tolist()
        for row in suspects:
            cells = self.cells(row)
            if is_ruler(cells) and len(self.columns) > 1:
                self.verdicts[row] = _LEFT_OUT
            elif row not in self.verdicts and self._is_lone_note(row, cells):
                self.verdicts[row] = _NOTE
        if not self.layout.keep_totals:
            self._find_totals([row for row in suspects if row not in self.verdicts])
        if len(self.named) > 1:
            self._find_titles()
        if self.is_last and len(self.named) > 1:
            self._find_footer()

    def _suspects(self) -> Mask:
        words = [column for column, kind in enumerate(self.header.kinds) if kind is CellKind.WORD]
        first = self.named[0] if self.named else 0
        columns = {*range(max(first - _LABEL_COLUMNS, 0), first + 1), *words[:_LABEL_COLUMNS]}
        texts = pa.chunked_array([chunk for c in columns for chunk in self.columns[c].chunks], pa.string())
        found = np.array(_matches(texts, _SUSPECT).reshape(len(columns), -1).any(axis=0))
        # Totals and notes leave cells blank, so in such a row the label may be anywhere.
        if len(sparse := np.flatnonzero(self.widths * 2 <= self.usual_width)):
            chunks = [chunk for column in self.columns for chunk in column.take(sparse).chunks]
            matches = _matches(pa.chunked_array(chunks, pa.string()), _SUSPECT)
            found[sparse] |= matches.reshape(len(self.columns), -1).any(axis=0)
        return found

    def _lone_words(self) -> Mask:
        found = np.zeros(len(self.table), bool)
        if len(lone := np.flatnonzero(self.widths == 1)) and len(self.named) > 1:
            for column in self.value_columns:
                found[lone] |= _matches(self.columns[column].take(lone), _WORD)
        return found

    def _is_lone_note(self, row: int, cells: list[str]) -> bool:
        if self.widths[row] != 1 or (len(self.named) == 1 and not self.value_columns):
            return False
        column = int(self.blank[:, row].argmin())
        text = cells[column].strip()
        is_misplaced = column in self.value_columns and _is_prose(text) and not self._has_words(column)
        # In a column of free text, a cell may start with anything.
        return is_misplaced or bool(_IS_NOTE.match(text) and column <= self.named[0] + 1)

    def _has_words(self, column: int) -> bool:
        """Whether rows that are plainly data have words in this column of values too."""
        if column not in self._wordy:
            rows = np.flatnonzero(_matches(self.columns[column], _WORD) & (self.widths > 1))[:_FEW_CELLS]
            self._wordy[column] = len(self.named) == 1 or any(
                kind_of(cells[column]) is CellKind.WORD
                and not is_note(cells)
                and any(kind_of(cell) in VALUES for cell in cells)
                for cells in map(self.cells, rows.tolist())
            )
        return self._wordy[column]

    def _heading_suspects(self) -> list[int]:
        if not self.header.line or not self.named:
            return []
        found = np.zeros(len(self.table), bool)
        if len(self.value_columns) > 1:
            first, second = (self.columns[column] for column in self.value_columns[:2])
            rows = np.flatnonzero(_matches(first, _WORD))
            found[rows] = _matches(second.take(rows), _WORD)
        written = {text for cells in self.header.rows for text in filled(cells)}
        spellings = {
            spelled for text in written for spelled in (text, text.lower(), text.upper(), text.title())
        }
        # The header's first cell may have kept the byte order mark of its file, and with that its quotes.
        for column in {self.named[0], *self.value_columns[: len(self.header.rows) - 1]}:
            texts = pc.utf8_trim(self.columns[column], ' "\ufeff')
            found |= _mask(pc.is_in(texts, pa.array(spellings, pa.string())))
        return list(np.flatnonzero(found | self.gaps).tolist())

    def _check_headings(self, row: int) -> None:
        cells, line = self.cells(row), int(self.lines[row])
        own = _folded(cells)
        if own in self._written:
            if len(self.named) > 1 or self.value_columns:
                self.verdicts[row] = _LEFT_OUT
                self._find_page_heading(row)
            return
        texts = filled(cells)
        if len(texts) < 2 or len(set(texts)) < len(texts) or is_note(cells) or texts[0].endswith(":"):
            return
        if any(kind_of(text) is not CellKind.WORD for text in texts):
            return
        shared = len(set(filter(None, own)) & set(self._written[-1]))
        if shared > 1 and shared * 2 > len(texts):
            raise Unreadable(
                "the header comes again here, with other columns or in another order. Save each part as a "
                "file of its own, or set `footer_rows=0` if this row is data.",
                line,
            )
        if self.is_faulty[row]:
            return
        # Its header may have a second row.
        below = [self.cells(other) for other in range(row + 1, min(row + 3, len(self.table)))]
        over_values = any(
            kind_of(under[c]) in VALUES for under in below for c in np.flatnonzero(~self.blank[:, row])
        )
        if self.gaps[row] and row and over_values:
            raise Unreadable(
                f"a second table seems to start here. Set `header_row={line}` to read that one, "
                "`footer_rows` to leave it out, or `footer_rows=0` if it is all one table.",
                line,
            )
        is_over_all = all(cells[column].strip() for column in self.value_columns)
        if is_over_all and sum(not self._has_words(column) for column in self.value_columns[:4]) > 1:
            self.verdicts[row] = _HEADINGS

    def _find_page_heading(self, header: int) -> None:
        """The preamble comes again above a repeated header, with another page or period."""
        labels = {_label(cells) for cells in self.header.preamble} - {""}
        for row in range(header - 1, max(header - len(self.header.preamble) - 8, -1), -1):
            cells = self.cells(row)
            if _label(cells) in labels:
                self.verdicts.setdefault(row, _NOTE)
            elif not is_ruler(cells) and row not in self.verdicts:
                break

    def _find_totals(self, suspects: list[int]) -> None:
        is_row = ~self.is_faulty
        is_row[list(self.verdicts)] = False
        tail = reversed(range(len(self.table))[-_HELD_ROWS:] if self.is_last else ())
        rows = (row for row in tail if self.widths[row] > 1 and row not in self.verdicts)
        last = next((row for row in rows if CellKind.NUMBER in map(kind_of, self.cells(row))), None)
        totals = Totals(self.columns, self.header.kinds, self.blank, is_row, self.cells)
        for row in totals.find(suspects, self.is_first, last):
            self.verdicts[row] = _LAST_TOTALS if self.is_last and row == len(self.table) - 1 else _TOTALS

    def _find_titles(self) -> None:
        """A lone text that opens a section: after a total, or after a blank row among full ones."""
        is_wide = self.usual_width > 2
        has_totals = _TOTALS in self.verdicts.values()
        lone = np.flatnonzero(self.widths == 1).tolist() if has_totals or is_wide else []
        if self.is_first and lone[:1] == [0]:
            # Each section may also go through the same labels again.
            titles = [row for row in lone if row + 1 < len(self.table) and self.widths[row + 1] > 2]
            if len(titles) > 1 and len({filled(self.cells(row + 1))[0] for row in titles}) == 1:
                prose = [row for row in titles if _is_prose(filled(self.cells(row))[0])]
                self.verdicts = dict.fromkeys(titles if prose == titles else (), _NOTE) | self.verdicts
        for row in lone:
            at_start = row == 0 and self.is_first
            opens = self.verdicts.get(row - 1) == _TOTALS or (at_start and has_totals)
            opens |= bool(
                is_wide and (self.gaps[row] or (at_start and (self.gaps & (self.widths == 1)).any()))
            )
            if opens and kind_of(filled(self.cells(row))[0]) is CellKind.WORD:
                self.verdicts.setdefault(row, _NOTE)

    def _find_footer(self) -> None:
        """The last rows that are unlike data, from where something sets them apart."""
        start = len(self.table)
        while start > max(len(self.table) - _HELD_ROWS, 1) and self._is_unlike_data(start - 1):
            start -= 1
        is_apart = False
        for row in range(start, len(self.table)):
            first = filled(self.cells(row))[0]
            is_label = first.endswith(":") or bool(_IS_NOTE.match(first))
            is_apart = (
                is_apart or is_label or row - 1 in self.verdicts or (self.gaps[row] and _is_prose(first))
            )
            is_text = self.widths[row] == 1 and kind_of(first) is CellKind.WORD
            below = filled(self.cells(row + 1)) if row + 1 < len(self.table) else []
            leads_notes = self.usual_width > 2 and len(below) == 1 and below[0].count(" ") > 2
            if is_apart or (is_text and (leads_notes or self._is_too_long(row))):
                is_apart = True
                self.verdicts.setdefault(row, _NOTE)

    def _is_unlike_data(self, row: int) -> bool:
        cells = self.cells(row)
        first = filled(cells)[0]
        if row in self.verdicts or self.is_faulty[row]:
            return True
        if self.widths[row] == 1:
            return True
        is_narrow = self.widths[row] * 2 <= self.usual_width
        has_words = any(kind_of(cells[column]) is CellKind.WORD for column in self.value_columns)
        fits = any(kind_of(cells[column]) is self.header.kinds[column] for column in self.value_columns)
        is_label = first.endswith(":") or bool(_IS_NOTE.match(first))
        if is_label and self.widths[row] == 2:
            return not filled(self.cells(0))[0].endswith(":") and (first.endswith(":") or not fits)
        return bool(is_narrow or (has_words and not fits))

    def _is_too_long(self, row: int) -> bool:
        """A sentence under a column of short labels."""
        column = self.columns[int(self.blank[:, row].argmin())]
        longest = pc.max(pc.utf8_length(column.filter(pa.array(self.widths > 1)))).as_py() or 0
        text = column[row].as_py().strip()
        return text.count(" ") > 4 and len(text) > longest * (1 if self.usual_width > 3 else 2)

    @cached_property
    def gaps(self) -> Mask:
        """Whether a blank row is above each row. Not where that is the rule."""
        gaps = np.zeros(len(self.table), bool)
        if len(jumps := np.flatnonzero(np.diff(self.lines) > 1)):
            spanned = sum(
                pc.count_substring(c.take(jumps), "\n").fill_null(0).to_numpy() for c in self.columns
            )
            gaps[jumps + 1] = np.diff(self.lines)[jumps] > 1 + spanned
        return gaps if gaps.sum() * 2 <= len(gaps) else np.zeros(len(gaps), bool)

    @cached_property
    def _written(self) -> list[list[str]]:
        width = len(self.columns)
        return [_folded([*cells, *[""] * width][:width]) for cells in self.header.rows]


def _mask(flags: pa.ChunkedArray, null: bool = False) -> Mask:
    mask: Mask = flags.fill_null(null).to_numpy()
    return mask


def _matches(texts: pa.ChunkedArray, pattern: str) -> Mask:
    if len(texts) > _FEW_CELLS:
        return _mask(pc.match_substring_regex(texts, pattern))
    search = re.compile(pattern).search
    return np.array([bool(text and search(text)) for text in texts.to_pylist()], bool)


def _folded(cells: Sequence[str]) -> list[str]:
    return ["".join(cell.replace("\ufeff", "").strip('"').casefold().split()) for cell in cells]


def _label(cells: Sequence[str]) -> str:
    """A row's first words, without the numbers that change from page to page."""
    return next((letters for text in cells if (letters := re.sub(r"\d", "", loose(text)))), "")


def _is_prose(text: str) -> bool:
    return kind_of(text) is CellKind.WORD and bool(re.search(r"[^\W\d].* .*[^\W\d]", text[:200]))
