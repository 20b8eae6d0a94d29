"""Which rows of a table are totals of other rows: by their labels, their gaps and their arithmetic."""

import re
from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from lakemill_sources.files.cell_kinds import CellKind, filled, kind_of

Mask = NDArray[np.bool_]

_ONLY_TOTALS = (
    r"(?:grand|sub|page|running)[ -]?totals?|zwischensumme|gesamt(?:summe|ergebnis)|endsumme|sous[ -]total"
    r"|total général|total general|total geral|sub(?:totaal|totale)|eindtotaal|общий итог|小计|小計|总计|総計"
)
# These may also be a company, a film or a category.
_MAYBE_TOTALS = (
    r"totals?|sum(?:me|ma|a)?|gesamt|insgesamt|zusammen|ergebnis|totaal|totale|totales|totalt|i alt"
    r"|razem|celkem|összesen|toplam|yhteensä|итого?|всего|合计|合計|합계|average|mittelwert|übertrag"
    r"|(?:opening|closing|beginning|ending) balance|(?:balance )?(?:brought|carried) forward"
    r"|(?:anfangs|end|schluss)saldo"
)
TOTAL_WORDS = rf"{_ONLY_TOTALS}|{_MAYBE_TOTALS}"
_CERTAIN = re.compile(rf"(?<!\w)(?:{_ONLY_TOTALS})(?!\w)", re.I)
# SAP marks each level of totals with one more star.
_WHOLE = re.compile(rf"[\W_]*(?:{TOTAL_WORDS})[\W_]*|\*{{1,5}}", re.I)
_PART = re.compile(
    rf"[\W_]*(?:{TOTAL_WORDS})(?!\w).*|.*(?<!\w)(?:{TOTAL_WORDS})\W*|\*{{1,5}}(?: .*)?", re.I | re.S
)
_LONGEST_LABEL = 100
# How many subtotals a total of the next level may cover, unless it covers all.
_MOST_GROUPS = 64
_ROUNDING = 1e-3


def has_total_label(cells: Sequence[str]) -> bool:
    return any(len(text) < _LONGEST_LABEL and _PART.fullmatch(text) for text in filled(cells))


class Totals:
    def __init__(
        self,
        columns: Sequence[pa.ChunkedArray],
        kinds: Sequence[CellKind],
        blank: Mask,
        is_row: Mask,
        cells: Callable[[int], list[str]],
    ) -> None:
        """`blank` is by column, then by row. `is_row` is false for rows that are known to be no data."""
        self.columns, self.kinds, self.blank, self.is_row, self.cells = columns, kinds, blank, is_row, cells
        self.numeric = [column for column, kind in enumerate(kinds) if kind is CellKind.NUMBER]
        usual = np.flatnonzero((~blank & is_row).sum(axis=1) * 2 >= max(is_row.sum(), 1)).tolist()
        self.labels = [column for column in usual if column not in self.numeric] or usual[:1]

    def find(self, suspects: Sequence[int], is_first: bool, last: int | None) -> set[int]:
        """`suspects` have a word of TOTAL_WORDS, or a star. `last` is the file's last row with a number."""
        sure, doubtful = set(), {}
        for row in suspects:
            cells = self.cells(row)
            texts = filled(cells)
            # Further to the right, a star stands for a withheld figure.
            words = [t for n, t in enumerate(texts) if kind_of(t) is CellKind.WORD or (t[0] == "*" and not n)]
            label = next((text for text in words if has_total_label([text])), None)
            if label is None:
                continue
            has_gaps = self.blank[self.labels, row].sum() * 2 >= max(len(self.labels) - 1, 1)
            has_date = any(kind_of(cell) is CellKind.DATE for cell in cells)
            is_bare, is_whole = len(words) == 1 and not has_date, bool(_WHOLE.fullmatch(label))
            if CellKind.NUMBER not in map(kind_of, texts[texts.index(label) :]):
                continue
            if (
                (_CERTAIN.search(label) and (is_whole or is_bare or has_gaps))
                or (is_whole and has_gaps and not has_date and (is_bare or label[0] == "*"))
                or (is_bare and row == last and (is_whole or has_gaps))
                or (is_bare and is_whole and is_first and row == 0 and self._is_greatest(row))
            ):
                sure.add(row)
            else:
                doubtful[row] = label
        if doubtful:
            rows = np.array(sorted({*sure, *doubtful}))
            proven = sure.union(rows[self._add_up(rows, labelled=True)].tolist())
            if len(proven) * 2 >= len(rows):
                # Rounded or withheld figures do not always add up, but their label is the same.
                labels = {doubtful.get(row) for row in proven}
                sure |= {row for row, label in doubtful.items() if label in labels}
            elif last in proven:
                sure.add(last)
        sure |= self._unlabelled(sure, last)
        if is_first and last is not None and not sure:
            sure = {row for row in (int(self.is_row.argmax()), last) if self._is_sum_of_all(row)}
        return sure

    def _is_sum_of_all(self, row: int) -> bool:
        """With a name of its own, as a country has above its regions, a row must be beyond all chance."""
        kinds = list(map(kind_of, self.cells(row)))
        parts = self.is_row.sum() - 1
        if (
            kinds.count(CellKind.WORD) != 1
            or CellKind.DATE in kinds
            or parts < (3 if len(self.numeric) > 1 else 10)
        ):
            return False
        is_exact = False
        for column in self.numeric:
            readings = [values for values in _readings(self.columns[column]) if values[row] >= 100]
            error = min((abs(v[self.is_row].sum() / v[row] - 2) for v in readings), default=1)
            if error > _ROUNDING:
                return False
            is_exact |= error < 1e-9
        return is_exact

    def _unlabelled(self, known: set[int], last: int | None) -> set[int]:
        if not self.labels or not self.numeric:
            return set()
        is_open = self.is_row & (self.blank[self.labels].sum(axis=0) * 2 >= len(self.labels))
        is_open &= ~self.blank[self.numeric].all(axis=0)
        is_open[list(known)] = False
        is_open &= self.blank[[kind is CellKind.DATE for kind in self.kinds]].all(axis=0)
        if self.numeric[0] < self.labels[0]:
            # A row with a number of its own before the labels has an id.
            ids = self.columns[self.numeric[0]]
            repeats = pc.equal(ids[1:], ids[:-1]).fill_null(False).to_numpy()
            is_open &= self.blank[self.numeric[0]] | np.concatenate([[False], repeats])
        if not is_open.any():
            return set()
        found = set()
        # Blank cells are common, and so are small numbers that add up by chance. Most such rows must.
        for group in (np.flatnonzero(is_open).tolist(), [last] if last is not None and is_open[last] else []):
            rows = np.array(sorted({*known, *group}), dtype=int)
            proven = set(rows[self._add_up(rows, labelled=False)].tolist()) - known if group else set()
            if len(proven) * 2 >= len(group):
                found |= proven
        return found

    def _add_up(self, rows: NDArray[np.int_], labelled: bool) -> Mask:
        """Whether half of each row's numbers are sums of the rows up to another of `rows`, or to an end."""
        counts = self.is_row.copy()
        counts[rows] = False
        ends = np.concatenate([[0], rows, [len(counts)]])
        own = np.arange(1, len(rows) + 1)
        steps = [*range(-min(len(rows), _MOST_GROUPS), 0), -len(ends), *([1, len(ends)] if labelled else [])]
        others = [ends[np.clip(own + step, 0, len(ends) - 1)] for step in steps]
        given, matched, is_long = np.zeros(len(rows)), np.zeros(len(rows)), np.zeros(len(rows), bool)
        for readings in self._numbers:
            fits = np.zeros(len(rows), bool)
            for values in readings:
                sums, total = np.concatenate([[0], np.cumsum(values * counts)]), values[rows]
                between = np.concatenate([[0], np.cumsum(counts & (values != 0))])
                for other in others:
                    added = (sums[rows] - sums[other]) * np.sign(rows - other)
                    equal = np.isclose(added, total, _ROUNDING if labelled else 1e-9, 0) & (total != 0)
                    fits |= equal
                    # Single digits add up by chance.
                    is_telling = (abs(total) >= 10) | (total % 1 != 0) | labelled
                    is_long |= equal & is_telling & (abs(between[rows] - between[other]) > 1)
            given += readings[0][rows] != 0
            matched += fits
        adds_up: Mask = (matched > 0) & (matched * 2 >= given)
        # That a row repeats the one above it proves nothing, unless others are true sums.
        return adds_up if (adds_up & is_long).any() or (labelled and len(rows) > 1) else adds_up & is_long

    def _is_greatest(self, row: int) -> bool:
        """A total may lead its parts, and these may overlap."""
        columns = [readings[0] for readings in self._numbers if readings[0][row]]
        return (
            len(self.is_row) > 3
            and bool(columns)
            and all(values[row] >= np.sort(np.delete(values, row))[-2:].sum() for values in columns)
        )

    @cached_property
    def _numbers(self) -> list[list[NDArray[np.float64]]]:
        return [_readings(self.columns[column]) for column in self.numeric]


def _readings(texts: pa.ChunkedArray) -> list[NDArray[np.float64]]:
    """With a decimal point, and with a decimal comma unless all are plain. What is no number is 0."""
    try:
        return [np.nan_to_num(texts.cast(pa.float64()).to_numpy(), posinf=0, neginf=0)]
    except pa.ArrowInvalid:
        pass
    sign = np.where(pc.match_substring_regex(texts, "[-(\u2212]").fill_null(False).to_numpy(), -1, 1)
    readings = []
    for point in ".,":
        digits = pc.replace_substring(pc.replace_substring_regex(texts, rf"[^0-9\pL{point}]", ""), ",", ".")
        is_number = pc.match_substring_regex(digits, r"^(\d{1,30}\.?\d*|\.\d+)$")
        readings.append(
            pc.if_else(is_number, digits, "0").fill_null("0").cast(pa.float64()).to_numpy() * sign
        )
    return readings
