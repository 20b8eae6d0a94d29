"""Connecting in python-oracledb's thin mode, or in thick mode where the server needs Oracle's own client.

The mode belongs to the process, and its first connection fixes it.
"""

import os
import re
import threading
from typing import Any

from lakemill_sources.contract import SourceError

CLIENT_VARIABLE = "LAKEMILL_ORACLE_CLIENT"
"""The client's folder, or `true` to search for it. No option, since a seed must not choose a library."""

# Native encryption in two spellings, a server before 12.1, an old character set, an old kind of password.
_NEEDS_CLIENT = re.compile(r"DPY-3001|ORA-12660|DPY-3010|DPY-3012|DPY-3015")
# Some servers that require encryption just hang up.
_HUNG_UP = "DPY-4011"
_turn = threading.Lock()


def connect(driver: Any, arguments: dict[str, Any]) -> Any:
    if os.environ.get(CLIENT_VARIABLE) and (trouble := _load_client(driver)):
        raise SourceError(f"{CLIENT_VARIABLE} is set. {trouble}")
    was_thin = driver.is_thin_mode()
    try:
        return driver.connect(**arguments)
    except driver.Error as error:
        needed = _NEEDS_CLIENT.search(str(error))
        if not was_thin or not (needed or _HUNG_UP in str(error)):
            raise
        if trouble := _load_client(driver):
            verb = "needs" if needed else "may need"
            raise ConnectionError(
                f"{error}. This server {verb} the driver's thick mode, as for native encryption. {trouble}"
            ) from None
    return driver.connect(**arguments)


def _load_client(driver: Any) -> str:
    """Switch to thick mode, or say why that cannot be done."""
    folder = os.environ.get(CLIENT_VARIABLE, "")
    with _turn:
        try:
            if driver.is_thin_mode():
                driver.init_oracle_client(lib_dir=None if folder.lower() in ("", "true") else folder)
        except driver.Error as error:
            if "DPY-2019" in str(error):
                return f"Another connection has already used thin mode. Set {CLIENT_VARIABLE}=true."
            return (
                f"Oracle's client did not load ({str(error).splitlines()[0]}). Install Oracle Instant Client,"
                f" and put its folder on the system's library path or in {CLIENT_VARIABLE}."
            )
    return ""
