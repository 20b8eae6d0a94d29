"""A scratch project, driven through the commands that users call."""

import contextlib
import io
import shutil
import subprocess
import sys
import textwrap
from dataclasses import dataclass
from pathlib import Path

from lakemill.project import Project
from lakemill.ui import cli
from lakemill.warehouse import connect

REPOSITORY = Path(__file__).parents[2]


@dataclass
class Result:
    status: int
    output: str


class Lake:
    def __init__(self, root):
        self.root = root
        self.project = Project(root)

    @classmethod
    def create(cls, root):
        shutil.copytree(REPOSITORY / "macros", root / "macros")
        for name in ("dbt_project.yml", "profiles.yml", "packages.yml", "selectors.yml", ".dbtignore"):
            shutil.copy(REPOSITORY / name, root)
        (root / "seeds").mkdir()
        return cls(root)

    def write(self, path, content):
        """Write bytes as they are, or text without its indentation."""
        file = self.root / path
        file.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, str):
            content = textwrap.dedent(content).lstrip("\n").encode()
        file.write_bytes(content)
        return file

    def seed(self, domain, **files):
        """`lake.seed("sales", tables=..., rules=...)` writes that domain's seed files."""
        for name, content in files.items():
            self.write(f"seeds/{domain}/{domain}_{name}.csv", content)

    def cli(self, *arguments, expect=0):
        """Run `lakemill` in this process, which saves its imports. `expect=None` takes any status."""
        output, status = io.StringIO(), 0
        with (
            contextlib.chdir(self.root),
            contextlib.redirect_stdout(output),
            contextlib.redirect_stderr(output),
        ):
            try:
                cli.main([str(argument) for argument in arguments])
            except SystemExit as stop:
                status = stop.code or 0
        return _checked(Result(status, output.getvalue()), expect)

    def build(self, *selectors):
        """Silver and gold alone, as `run` builds them: {"domain.table": Built}."""
        from lakemill.pipeline.build import build
        from lakemill.seeds import select_tables

        built = build(self.project, select_tables(self.project, list(selectors) or None), "test")
        return {f"{found.domain}.{found.table}": found for found in built}

    def shell(self, program, *arguments, expect=0, env=None):
        """Run `lakemill`, `dbt` or another installed program as a process of its own."""
        command = [Path(sys.executable).parent / program, *arguments]
        done = subprocess.run(command, cwd=self.root, env=env, text=True, capture_output=True)
        return _checked(Result(done.returncode, done.stdout + done.stderr), expect)

    def rows(self, sql):
        """A query's rows, as tuples."""
        with connect(self.project) as warehouse:
            batches = warehouse.batches(sql)
            return [
                row for batch in batches for row in zip(*(c.to_pylist() for c in batch.columns), strict=True)
            ]


def _checked(result, expect):
    assert expect in (None, result.status), f"exit status {result.status}\n{result.output}"
    return result
