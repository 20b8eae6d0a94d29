"""Writes the reference in docs/rules.md from the rule catalogue: `python docs/write_rules.py`."""

from pathlib import Path

from lakemill.project import Project
from lakemill.seeds.catalogue import Entry, Parameter, read_catalogue

PAGE = Path(__file__).with_name("rules.md")
START = "<!-- Written by docs/write_rules.py from macros/lakemill/rules/catalogue.toml, down to the end. -->"
STAGES = {
    "text": "Text cleansing",
    "typed": "Typed cleansing",
    "check": "Checks",
    "mask": "Masking",
    "table": "Rules about a whole table",
}
KINDS = {
    "values": "list of values",
    "regex": "pattern",
    "sql": "SQL",
    "timezone": "time zone",
    "json_path": "path",
}


def page() -> str:
    """The page's own text, followed by the reference."""
    entries = read_catalogue(Project(PAGE.parents[1])).values()
    lines = [PAGE.read_text(encoding="utf-8").partition(START)[0] + START]
    for stage, title in STAGES.items():
        lines += ["", f"## {title}", "", "| Rule | Meaning | Takes | Example |", "|---|---|---|---|"]
        lines += [_row(entry) for entry in entries if entry.stage == stage]
    return "\n".join(lines) + "\n"


def _row(entry: Entry) -> str:
    takes = [f"a {' or '.join(entry.types)} column"] if entry.types else []
    takes += [
        f"{name}: {_kind(given)}"
        for name, given in (("argument", entry.argument), ("value", entry.value))
        if given.kind
    ]
    example = [
        entry.example.get("column", ""),
        entry.name,
        entry.example.get("argument", ""),
        entry.example.get("value", ""),
    ]
    cells = [f"`{entry.name}`", entry.meaning, "; ".join(takes), f"`{','.join(example).rstrip(',')}`"]
    return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"


def _kind(parameter: Parameter) -> str:
    kind = " ".join(f"`{choice}`" for choice in parameter.choices) or KINDS.get(
        parameter.kind, parameter.kind
    )
    return kind + (" (optional)" if parameter.optional else "")


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8", newline="\n")
