"""The outcome of one trial."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from dlt.extract.exceptions import ResourceExtractionError

from lakemill.errors import LakemillError
from lakemill.secrets import without_passwords
from lakemill_sources.contract import SourceError


@dataclass(frozen=True)
class Finding:
    status: Literal["ok", "warn", "FAIL"]
    """`warn` is for what this project does not depend on."""
    what: str
    detail: str = ""


def attempt(what: str, trial: Callable[[], object], advice: str = "", *, needed: bool = True) -> Finding:
    """A trial that returns text has that shown."""
    try:
        result = trial()
    except Exception as error:  # each driver has errors of its own
        cause: BaseException = error
        while isinstance(cause, ResourceExtractionError) and cause.__cause__:
            cause = cause.__cause__
        kind = "" if isinstance(cause, LakemillError | SourceError) else f"{type(cause).__name__}: "
        detail = without_passwords(f"{kind}{cause}".strip())
        return Finding("FAIL" if needed else "warn", what, f"{detail}\n{advice}".strip())
    return Finding("ok", what, result if isinstance(result, str) else "")
