"""Times whole processes, and prints each line of a benchmark beside its peer."""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import duckdb

from lakemill.ui.cli import NO_TELEMETRY


@dataclass(frozen=True)
class Cost:
    seconds: float = 0
    cpu: float = 0
    megabytes: float = 0

    def __add__(self, other):
        return Cost(self.seconds + other.seconds, self.cpu + other.cpu, max(self.megabytes, other.megabytes))

    def __str__(self):
        return f"{self.seconds:.1f} s, {self.cpu:.1f} s CPU, {self.megabytes:,.0f} MB"


# A child's peak memory starts from its parent's, so a small process stands between the two.
STOPWATCH = """
import os, sys, time
start = time.perf_counter()
_, status, usage = os.wait4(os.spawnv(os.P_NOWAIT, sys.argv[1], sys.argv[1:]), 0)
peak = usage.ru_maxrss / 2 ** (20 if sys.platform == "darwin" else 10)
print(f"\\n{time.perf_counter() - start} {usage.ru_utime + usage.ru_stime} {peak}")
sys.exit(bool(status))
"""


def run(folder, program, *arguments, env=None):
    """Run an installed program to its end, as a user would."""
    done = subprocess.run(
        [sys.executable, "-ISc", STOPWATCH, Path(sys.executable).with_name(program), *map(str, arguments)],
        cwd=folder,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        env={**os.environ, **NO_TELEMETRY, **(env or {})},
    )
    assert done.returncode == 0, done.stdout.decode(errors="replace")[-4000:]
    return Cost(*map(float, done.stdout.splitlines()[-1].split()))


def run_peer(folder, script, *arguments):
    """Run a script of `peers/`."""
    return run(folder, "python", Path(__file__).with_name("peers") / f"{script}.py", *arguments)


def best(times, action):
    """The quickest of a few runs, for work so short that noise matters."""
    return min((action() for _ in range(times)), key=lambda cost: cost.seconds)


def report(work, ours, peer_name, peer, *, faster=None, at_most=None):
    """One line. A target is either `faster` times faster, or `at_most` times the peer's time."""
    if faster:
        ratio = peer.seconds / ours.seconds
        verdict = f"{ratio:.2f}x faster (target {faster}x: {'met' if ratio >= faster else 'MISSED'})"
    else:
        ratio = ours.seconds / peer.seconds
        verdict = f"{ratio:.2f}x the time"
        verdict += f" (target {at_most}x: {'met' if ratio <= at_most else 'MISSED'})" if at_most else ""
    print(f"{work}: {verdict}\n    lakemill: {ours}\n    {peer_name}: {peer}", flush=True)


def report_growth(what, few, small, many, large):
    """Two sizes of one job. Time may grow as fast as the input, and no faster."""
    print(f"{what}, {few:,} to {many:,}: {large.megabytes / small.megabytes:.2f}x the memory", end=", and ")
    report("time", large, f"at {few:,}", small, at_most=round(many / few))


def rows(folder, sql):
    with duckdb.connect(folder / "warehouse" / "lakehouse.duckdb") as connection:
        connection.execute("set timezone = 'UTC'; set enable_progress_bar = false")
        return connection.execute(sql).fetchall()


def digest(folder, columns, table):
    """A table's row count and contents, in a form that two warehouses can be compared by."""
    return rows(folder, f"select count(*), sum(hash(concat_ws('|', {columns}))::hugeint) from {table}")


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8")


def clone(folder, name):
    return Path(shutil.copytree(folder, folder.with_name(name)))


@contextmanager
def session(description):
    """Gives a scratch folder and the command line's `--scale`."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--scale", type=float, default=1, help="0.1 runs on a tenth of the input")
    parser.add_argument("--keep", type=Path, help="work in this new folder and leave it, for profiling")
    options = parser.parse_args()
    if options.keep:
        options.keep.mkdir()
        yield options.keep.resolve(), options.scale
        return
    with tempfile.TemporaryDirectory(prefix="lakemill-bench-") as scratch:
        yield Path(scratch), options.scale
