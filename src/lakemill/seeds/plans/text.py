"""Plans as text: JSON with one column or rule a line, inside a model that is one macro call."""

import json
import re
from collections.abc import Iterable
from typing import Any

from lakemill.seeds.models import HEADING

SPREAD = ("reads", "tables", "models", "on_target", "notes")
"""The mappings that get a line for each entry."""

_line = json.JSONEncoder(ensure_ascii=False).encode


def as_json(value: Any, indent: str = "", is_spread: bool = True) -> str:
    inner = f"{indent}  "
    if value and isinstance(value, dict) and (is_spread or "format" in value):
        lines = [f"{_line(key)}: {as_json(part, inner, key in SPREAD)}" for key, part in value.items()]
        return f"{{\n{inner}" + f",\n{inner}".join(lines) + f"\n{indent}}}"
    if value and isinstance(value, list) and isinstance(value[0], dict | tuple):
        return f"[\n{inner}" + f",\n{inner}".join(map(_line, value)) + f"\n{indent}]"
    return _line(value)


def model_text(
    layer: str, model: str, plan: dict[str, Any], own_macros: Iterable[str], reads: Iterable[str]
) -> str:
    domain, _, name = model.partition("__")
    # Jinja would take these for its own, or for the end of a line.
    inert = re.sub(
        r"\{(?=[{%#])|[\x7f-\xa0\u2028\u2029]", lambda found: f"\\u{ord(found[0]):04x}", as_json(plan)
    )
    macros = ", ".join(f"'{macro}': {macro}" for macro in sorted(own_macros))
    lines = [
        HEADING,
        "{% set plan %}",
        inert,
        "{% endset %}",
        f"{{{{ lakemill.{layer}('{domain}', '{name}', plan{f', {{{macros}}}' if macros else ''}) }}}}",
        *(f"-- depends_on: {{{{ ref('{parent}') }}}}" for parent in reads),
    ]
    return "\n".join(lines) + "\n"
