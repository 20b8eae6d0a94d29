"""dbt's documentation as one page."""

import re
from pathlib import Path

_SLOT = re.compile(r'"(MANIFEST|CATALOG)\.JSON INLINE DATA"')


def write_static_site(target: Path) -> Path:
    """dbt's own `--static` pastes the JSON into a script as it is, so a description could end that script."""

    def data(slot: re.Match[str]) -> str:
        return (target / f"{slot[1].lower()}.json").read_text("utf-8").replace("<", "\\u003c")

    page = target / "static_index.html"
    page.write_text(_SLOT.sub(data, (target / "index.html").read_text("utf-8")), "utf-8")
    return page
