"""Wheels of the installed code, so that jobs run the very code that deployed them."""

import base64
import hashlib
import io
import zipfile
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path

from lakemill import template

PACKAGES = ("lakemill", "lakemill_sources", "dbt_lakemill")
LAUNCHER, ENTRY_POINT = "lakemill_job", "lakemill-job"


@cache
def lakemill_wheel() -> tuple[str, bytes]:
    files = {path: code for name in PACKAGES for path, code in _package(name, name).items()}
    for part in ("macros", "dbt_project.yml", "selectors.yml", ".dbtignore"):
        files |= {f"lakemill/_project/{name}": content for name, content in template.shipped(part).items()}
    needs = [each for each in metadata.requires("lakemill") or () if "extra ==" not in each]
    return _wheel("lakemill", files, needs, "lakemill = lakemill.ui.cli:main")


@cache
def launcher_wheel() -> tuple[str, bytes]:
    """It pins nothing, so that it goes with whatever the compute has."""
    files = _package("lakemill.databricks.deploy.launcher", LAUNCHER)
    return _wheel(LAUNCHER, files, ["uv"], f"{ENTRY_POINT} = {LAUNCHER}.task:main")


def visible_files(start: Path) -> Iterator[Path]:
    if start.is_file():
        yield start
    for path in sorted(start.rglob("*")) if start.is_dir() else ():
        hidden = any(part.startswith((".", "~$", "__pycache__")) for part in path.relative_to(start).parts)
        if path.is_file() and not hidden:
            yield path


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:12]


def _package(module: str, name: str) -> dict[str, bytes]:
    found = find_spec(module)  # importing the dbt plugin would import dbt
    assert found and found.origin
    folder = Path(found.origin).parent
    return {
        f"{name}/{path.relative_to(folder).as_posix()}": path.read_bytes() for path in visible_files(folder)
    }


def _wheel(name: str, code: Mapping[str, bytes], needs: Iterable[str], script: str) -> tuple[str, bytes]:
    # Serverless compute caches an environment by version, so the version must change with the code.
    content = b"".join(path.encode() + code[path] for path in sorted(code))
    version = f"{metadata.version('lakemill').partition('+')[0]}+h{digest(content)}"
    info = f"{name}-{version}.dist-info"
    about = {
        "METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
        + "".join(f"Requires-Dist: {each}\n" for each in needs),
        "WHEEL": "Wheel-Version: 1.0\nGenerator: lakemill\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        "entry_points.txt": f"[console_scripts]\n{script}\n",
    }
    files = {**code, **{f"{info}/{path}": text.encode() for path, text in about.items()}}
    files[f"{info}/RECORD"] = "".join([*_record(files), f"{info}/RECORD,,\n"]).encode()
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as wheel:
        for path in sorted(files):
            wheel.writestr(zipfile.ZipInfo(path), files[path], zipfile.ZIP_DEFLATED, 1)
    return f"{name}-{version}-py3-none-any.whl", packed.getvalue()


def _record(files: Mapping[str, bytes]) -> Iterator[str]:
    for name, content in sorted(files.items()):
        checksum = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).rstrip(b"=").decode()
        yield f"{name},sha256={checksum},{len(content)}\n"
