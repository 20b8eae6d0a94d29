"""One resource of any dlt source, whose own state is the position.

Its code runs in a process of its own. That gives it the project's `.dlt` folder and the target's secrets,
loads it afresh each time, and keeps its prints, its exits and its changes to dlt from the other tables.
"""

import os
import pickle
import subprocess
import sys
import tempfile
import tomllib
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import quote, quote_plus

import dlt
import pyarrow as pa

from lakemill_sources.contract import Reading, SourceError
from lakemill_sources.standalone import reading_or_state

SHORTEST_SECRET = 4


@dataclass(frozen=True)
class Call:
    root: Path
    """The project's folder."""
    function: str
    """`path/to/file.py:function` or `module:function`."""
    resource: str
    section: str
    """Arguments are looked up under `[sources.<section>]`."""
    target: str
    """The name of the pipeline, so that `[<target>.sources...]` wins."""
    arguments: Mapping[str, str] = field(default_factory=dict)
    is_full: bool = False


@dataclass(frozen=True)
class End:
    """The worker's last message."""

    state: dict[str, Any] = field(default_factory=dict)
    whole: bool = False
    overlaps: bool = False
    error: str = ""


@dlt.resource
def dlt_rows(call: Call, reading: Reading | None = None) -> Iterator[pa.Table]:
    reading = reading_or_state(reading)
    with tempfile.TemporaryDirectory() as scratch:
        end = yield from _run(call, reading.position.get("cursor") or {}, scratch)
    if end.error:
        raise SourceError(_without_secrets(end.error, call.root))
    reading.whole = end.whole
    reading.overlaps = reading.supersedes = end.overlaps
    # Under this name, erasure clears a state that holds an erased value.
    reading.position["cursor"] = end.state


def _run(call: Call, state: dict[str, Any], scratch: str) -> Any:
    with subprocess.Popen(
        [sys.executable, "-P", "-m", f"{__package__}.worker"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=None if "--debug" in sys.argv else subprocess.DEVNULL,
        cwd=call.root,
        env=os.environ | {"DLT_PROJECT_DIR": str(call.root), "RUNTIME__DLTHUB_TELEMETRY": "false"},
    ) as worker:
        assert worker.stdin and worker.stdout
        try:
            pickle.dump((call, state, scratch), worker.stdin)
            worker.stdin.flush()
            while not isinstance(message := pickle.load(worker.stdout), End):
                yield message
            return message
        except (EOFError, BrokenPipeError, pickle.UnpicklingError):
            return End(error=f"{call.function} ended its process, with the status {worker.wait()}.")
        finally:
            worker.kill()


def _without_secrets(text: str, root: Path) -> str:
    """The source looks its secrets up itself, so any that it could have read is hidden."""
    secrets = [value for name, value in os.environ.items() if "SOURCES__" in name or "CREDENTIALS" in name]
    with suppress(OSError, ValueError):
        secrets += _texts(tomllib.loads((root / ".dlt" / "secrets.toml").read_text("utf-8-sig")))
    forms = {form for value in secrets for form in (value, quote(value, safe=""), quote_plus(value))}
    for form in sorted(forms, key=len, reverse=True):
        text = text.replace(form, "***") if len(form) >= SHORTEST_SECRET else text
    return text


def _texts(value: Any) -> list[str]:
    if isinstance(value, dict | list):
        return [
            text for item in (value.values() if isinstance(value, dict) else value) for text in _texts(item)
        ]
    return [] if isinstance(value, bool) else [str(value)]
