"""Finds a task's files in the landing folder, and looks at their first rows."""

import os
from collections.abc import Sequence
from functools import cached_property
from itertools import islice
from pathlib import Path

import pyarrow as pa

from lakemill.authoring.importing.config import NotCarried, Task
from lakemill.seeds.names import snake_case
from lakemill_sources.contract import CONTROL_COLUMNS, Reading, SourceError
from lakemill_sources.files.folder import Folder, is_unfinished
from lakemill_sources.files.layout import Layout
from lakemill_sources.files.reader import Reader

MOST_FOLDERS = 500
SAMPLED_FILES = 5


def parts_of(path: str) -> list[str]:
    return [part for part in path.replace("\\", "/").split("/") if part not in ("", ".", "..")]


def letters(name: str) -> str:
    return snake_case(name).replace("_", "")


class Landing:
    def __init__(self, location: str, config: str = "") -> None:
        self._config = config
        """The name of the configuration, which may lie among the files."""
        self.location = location
        """An absolute path, or a URL, into which nothing here looks."""
        self._headers: dict[tuple[str, Layout], set[str]] = {}

    @property
    def is_remote(self) -> bool:
        return "://" in self.location

    def find(self, task: Task, path: str, columns: Sequence[str], layout: Layout) -> str | None:
        """The file, folder or pattern below the landing folder that stands for the task's `path`."""
        if self.is_remote or not Path(self.location).is_dir():
            return None
        parts = parts_of(path)
        endings = ["/".join(parts[start:]) for start in range(len(parts))]
        # Without its folder, a pattern such as *.csv would take any task's files.
        if len(parts) > 1 and "*" in parts[-1]:
            endings.pop()
        for name in (*endings, task.name, task.target):
            if name == "/".join(parts_of(name)) and self._exists(name):
                return name
        words = set(snake_case(f"{parts[-1] if parts else ''} {task.name} {task.target}").split("_"))
        likeness = {name: len(words & set(snake_case(name).split("_"))) for name in self._candidates}
        likeness.pop(self._config, None)
        wanted = set(map(letters, columns))
        fitting = [
            name
            for name, shared in likeness.items()
            if (self._header(name, layout) == wanted if wanted else shared)
        ]
        best = [name for name in fitting if likeness[name] == max(map(likeness.__getitem__, fitting))]
        if len(best) > 1:
            raise NotCarried(f"its files could be {' or '.join(best[:5])}. Give the right one as its path.")
        if best:
            why = "has its columns" if wanted else "has the nearest name"
            task.notes.append(f'"{path}" is not in the landing folder. It reads {best[0]}, which {why}.')
        return best[0] if best else None

    def sample(self, name: str, layout: Layout, files: int = SAMPLED_FILES) -> list[pa.Table]:
        """The first block of each of the first files. What cannot be read is left for the run to report."""
        folder, tables = Folder(self.location), []
        reader = Reader(layout, Reading())
        for file in folder.find(name)[:files]:
            try:
                with folder.open(file) as stream:
                    for table in islice(reader.tables(stream, file.name), 1):
                        tables.append(
                            table.select([n for n in table.column_names if n not in CONTROL_COLUMNS])
                        )
            except SourceError:
                continue
        return tables

    def narrowed(self, task: Task, name: str, format_: str) -> str:
        """The framework leaves JSON samples among a folder's files, which must not be read as its format."""
        if not format_ or not Path(self.location, name).is_dir():
            return name
        files = [file.name for file in Folder(self.location).find(name)]
        others = [file for file in files if f".{format_}" not in file.rpartition("/")[2].lower()]
        if len(others) in (0, len(files)):
            return name
        task.notes.append(f"only the {format_} files of {name} are read, and not {', '.join(others[:5])}.")
        return f"{name}/**/*.{format_}*"

    def _exists(self, name: str) -> bool:
        return bool(Folder(self.location).find(name)) if "*" in name else Path(self.location, name).exists()

    def _header(self, name: str, layout: Layout) -> set[str]:
        if (name, layout) not in self._headers:
            tables = self.sample(name, layout, files=1)
            self._headers[name, layout] = {letters(column) for t in tables for column in t.column_names}
        return self._headers[name, layout]

    @cached_property
    def _candidates(self) -> list[str]:
        """The files at the top, and the folders that hold files and no folder but partitions."""
        found = []
        for folder, inner, files in islice(os.walk(self.location), MOST_FOLDERS):
            is_partitioned = any("=" in name for name in inner)
            inner[:] = sorted(name for name in inner if not is_unfinished(name) and "=" not in name)
            if (name := Path(folder).relative_to(self.location).as_posix()) == ".":
                found += sorted(file for file in files if not is_unfinished(file))[:MOST_FOLDERS]
            elif is_partitioned or (files and not inner):
                found.append(name)
        return found
