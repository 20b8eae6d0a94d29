"""The page: its data, style and script in one file that may load nothing else."""

import base64
import gzip
import hashlib
import json
from collections.abc import Mapping
from importlib.resources import files
from string import Template
from typing import Any

PACKED_ABOVE = 500_000
SCRIPTS = ("parts.js", "lineage.js", "sections.js", "app.js")


def render(data: Mapping[str, Any]) -> str:
    folder = files("lakemill.ui.report") / "page"
    script = "\n".join((folder / name).read_text("utf-8") for name in SCRIPTS)
    style = (folder / "style.css").read_text("utf-8")
    # With no `<` in it, no text of a user can end the element that holds the data.
    text = json.dumps(data, separators=(",", ":")).replace("<", "\\u003c")
    if len(text) > PACKED_ABOVE:
        text = base64.b64encode(gzip.compress(text.encode(), 6, mtime=0)).decode()
    return Template((folder / "page.html").read_text("utf-8")).substitute(
        data=text, script=script, style=style, script_hash=_digest(script), style_hash=_digest(style)
    )


def _digest(text: str) -> str:
    return "sha256-" + base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()
