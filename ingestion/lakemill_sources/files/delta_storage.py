"""fsspec's storage options under the names that the Delta library knows.

It passes over a name that it does not know, and then signs in as the machine instead.
"""

from collections.abc import Mapping
from typing import Any

_NAMES = {"key": "aws_access_key_id", "secret": "aws_secret_access_key", "sas_token": "sas_key"}
_IN_CONNECTION_STRING = {
    "accountname": "account_name",
    "accountkey": "account_key",
    "sharedaccesssignature": "sas_key",
    "blobendpoint": "azure_storage_endpoint",
}


def delta_options(url: str, storage: Mapping[str, Any]) -> dict[str, str]:
    given = {name: str(value) for name, value in storage.items()}
    options = _from_connection_string(given.pop("connection_string", ""))
    if token := given.pop("token", ""):
        is_google = url.startswith(("gs://", "gcs://"))
        options["google_service_account" if is_google else "token"] = token
    if given.pop("anon", "").lower() == "true":
        options["skip_signature"] = "true"
    options |= {_NAMES.get(name, name): value for name, value in given.items()}
    if any(
        options.get(name, "").startswith("http://") for name in ("endpoint_url", "azure_storage_endpoint")
    ):
        options.setdefault("allow_http", "true")
    return options


def _from_connection_string(text: str) -> dict[str, str]:
    parts = {name.strip().lower(): value for name, _, value in (p.partition("=") for p in text.split(";"))}
    if parts.get("usedevelopmentstorage", "").lower() == "true":
        return {"use_emulator": "true"}
    if "endpointsuffix" in parts and "accountname" in parts:
        parts.setdefault("blobendpoint", f"https://{parts['accountname']}.blob.{parts['endpointsuffix']}")
    if "blobendpoint" in parts:
        parts.setdefault("accountname", parts["blobendpoint"].partition("://")[2].partition(".")[0])
    return {ours: parts[theirs] for theirs, ours in _IN_CONNECTION_STRING.items() if theirs in parts}
