"""A preview as text for a terminal, and as Markdown for a pull request."""

import re
import textwrap
from collections.abc import Callable, Sequence

from lakemill.authoring.preview.effect import Effect
from lakemill.display import grid, printable

NOTHING = "No table would change."
WIDEST_CELL = 60
MOST_COLUMNS = 12
# A comment on GitHub holds 65,536 characters.
MARKDOWN_LIMIT = 60_000

Grid = Sequence[Sequence[str | None]]


def as_text(effects: Sequence[Effect]) -> str:
    if not effects:
        return NOTHING
    parts = [f"{_headline(effects)}\n\n{_aligned(_overview(effects))}"]
    for effect in effects:
        parts += _details(effect, lambda text: _cell(text, 500), _aligned)
    return "\n\n".join(parts)


def as_markdown(effects: Sequence[Effect]) -> str:
    if not effects:
        return f"### lakemill preview\n\n{NOTHING}"
    text = f"### lakemill preview\n\n{_headline(effects)}\n\n{_table(_overview(effects)[:301])}"
    for effect in effects:
        details = "".join(
            f"\n\n{part}" for part in _details(effect, lambda line: f"**{_escaped(line, 500)}**", _table)
        )
        if len(text) + len(details) > MARKDOWN_LIMIT:
            return f"{text}\n\nThe rest does not fit. Run `lakemill preview` to see it all."
        text += details
    return text


def _headline(effects: Sequence[Effect]) -> str:
    failing = sum(bool(effect.failures) for effect in effects)
    tables = "1 table" if len(effects) == 1 else f"{len(effects):,} tables"
    return f"{tables} would be built again" + (f", and {failing:,} would fail." if failing else ".")


def _overview(effects: Sequence[Effect]) -> Grid:
    header = ["table", "why", "rows now", "rows after", *effects[0].samples]
    return [
        header,
        *(
            [
                effect.table,
                effect.reason,
                *("" if rows is None else f"{rows:,}" for rows in (effect.rows_before, effect.rows_after)),
                *(f"{sample.count:,}" for sample in effect.samples.values()),
            ]
            for effect in effects
        ),
    ]


def _details(effect: Effect, heading: Callable[[str], str], grid: Callable[[Grid], str]) -> list[str]:
    parts = [heading(f"{effect.table} would fail: {failure}") for failure in effect.failures]
    if effect.column_changes:
        parts.append(heading(f"{effect.table}, columns: {', '.join(effect.column_changes)}"))
    for what, sample in effect.samples.items():
        if sample.rows:
            rows = [row[:MOST_COLUMNS] for row in (sample.columns, *sample.rows)]
            parts += [heading(f"{effect.table}, {what}: {sample.count:,}"), grid(rows)]
    return parts


def _cell(value: str | None, widest: int = WIDEST_CELL) -> str:
    text = "(null)" if value is None else printable(value[: widest + 1])
    return text if len(text) <= widest else f"{text[: widest - 3]}..."


def _escaped(value: str | None, widest: int = WIDEST_CELL) -> str:
    """Entities keep a cell from becoming markup. A joiner keeps it from becoming a link or a mention."""
    text = re.sub(r"[\\`*_\[\]<>|~&!#$]", lambda found: f"&#{ord(found[0])};", _cell(value, widest))
    return re.sub(r"(@|:(?=/)|www(?=\.))", r"\1&#8288;", text)


def _aligned(rows: Grid) -> str:
    return textwrap.indent(grid([[_cell(value) for value in row] for row in rows]), "  ")


def _table(rows: Grid) -> str:
    lines = ["| " + " | ".join(map(_escaped, row)) + " |" for row in rows]
    return "\n".join([lines[0], "|" + "---|" * len(rows[0]), *lines[1:]])
