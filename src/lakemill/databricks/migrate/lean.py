"""DuckDB and Arrow import pandas and NumPy wherever they are installed, which outlasts a migration."""

import sys


class _Absent:
    def find_spec(self, name: str, *_: object) -> None:
        if name in ("pandas", "numpy"):
            raise ModuleNotFoundError(f"No module named {name!r}", name=name)


def do_without_data_frames() -> None:
    """Both work without them, but remember it, so this is only for a process that does nothing else."""
    sys.meta_path.insert(0, _Absent())
