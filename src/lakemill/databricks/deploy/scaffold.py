"""Files that `lakemill init` can add to a project, by their path there."""

from pathlib import Path

APP_FILE = "app.yaml"


def azure_pipelines_files() -> dict[str, bytes]:
    return _template("azure-pipelines.yml")


def app_files() -> dict[str, bytes]:
    return _template(APP_FILE)


def _template(name: str) -> dict[str, bytes]:
    return {name: (Path(__file__).parent / "templates" / name).read_bytes().replace(b"\r\n", b"\n")}
