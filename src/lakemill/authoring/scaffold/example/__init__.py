"""The example's sources: a seed company's invented records, the same on every machine."""

from pathlib import Path

from lakemill.authoring.scaffold.example import erp, exports
from lakemill.seeds.editing import write_file

FOLDER = "example_data"


def write_example_data(root: Path, day: int = 1) -> None:
    """The sources as they stand on day 1, or after the changes of day 2."""
    folder = root / FOLDER
    folder.mkdir(exist_ok=True)
    erp.write_database(folder / "erp.db", day)
    files = exports.files(day)
    for name in exports.files(2).keys() - files.keys():
        (folder / name).unlink(missing_ok=True)
    for name, content in files.items():
        if not (folder / name).exists() or (folder / name).read_bytes() != content:
            write_file(folder / name, content)
