"""Interrupts commands at seeded random moments, and compares the next run's end with an undisturbed one.

python -m tests.reliability.crashes --kills 20 --fills 5 --seed 1 [run publish ...]
"""

import argparse
import contextlib
import gc
import importlib
import os
import pkgutil
import random
import shutil
import sys
import tempfile
from functools import partial
from pathlib import Path

import lakemill
from lakemill.ui.cli import NO_TELEMETRY
from tests.reliability.faults import Fork, Moment, apart, fill_disk, limit_files, small_disk
from tests.reliability.scenarios import SCENARIOS
from tests.support.lake import Lake

SLOW_IMPORTS = (
    *("dbt.cli.main", "dbt.task.build", "dbt.adapters.duckdb", "dbt.adapters.duckdb.environments.local"),
    *("deltalake", "dlt", "pandas", "sqlglot.dialects.duckdb", "uvicorn", "lakemill_sources.edge.agent"),
)
SPARE_BYTES = (0, 0, 4096, 65536, 300_000)


class Trial:
    """One scenario, with what an undisturbed run makes of it."""

    def __init__(self, scenario, disk, template, is_mounted):
        self.scenario, self.template, self.is_mounted = scenario, template, is_mounted
        self.ballast = disk / "ballast"
        shutil.rmtree(disk / "project", ignore_errors=True)
        self.lake = Lake.create(disk / "project")
        apart(scenario.prepare, self.lake)
        shutil.copytree(self.lake.root, template)
        self.before = apart(scenario.visible, self.lake)
        fork, result = self._start(last=False)
        assert result.status == 0, result.output
        self.calls = fork.calls
        self.after = apart(scenario.visible, self.lake)
        self.expected = self._finish()

    def choose(self, dice):
        # The square root gives rare calls, such as renames, their share.
        kinds = sorted(self.calls)
        (kind,) = dice.choices(kinds, [self.calls[kind] ** 0.5 for kind in kinds])
        return Moment(kind, dice.randint(1, self.calls[kind]), dice.choice((0, 0.002, 0.02)) * dice.random())

    def interrupt(self, moment, spare=None):
        """Kill, or leave `spare` bytes free. False when the command was over before the moment came."""
        shutil.rmtree(self.lake.root)
        shutil.copytree(self.template, self.lake.root)
        fill = partial(fill_disk, self.ballast) if self.is_mounted else limit_files
        try:
            fork, result = self._start(False, moment, None if spare is None else partial(fill, spare))
        finally:
            self.ballast.unlink(missing_ok=True)
        if not fork.struck or (spare is None and result):
            return False
        if result and result.status:
            assert result.status == 1 and "Traceback" not in result.output, result.output
            said = result.output.lower()
            assert any(word in said for word in ("space", "full", "too large", "disk")), result.output
        # Looking would replay the engine's log, which is the next run's job. So look at a copy.
        seen = apart(self._visible_in_a_copy)
        for name in seen.keys() | self.before.keys():
            assert seen.get(name) in (self.before.get(name), self.after.get(name)), (
                f"{name}: {seen.get(name)}"
            )
        found = self._finish()
        for name in found.keys() | self.expected.keys():
            wanted = self.expected.get(name)
            assert found.get(name) == wanted, f"{name} is {found.get(name)!s:.900}\nnot {wanted!s:.900}"
        return True

    def _visible_in_a_copy(self):
        with tempfile.TemporaryDirectory() as folder:
            root = shutil.copytree(
                self.lake.root, Path(folder, "copy"), ignore=shutil.ignore_patterns("macros")
            )
            return self.scenario.visible(Lake(root))

    def _start(self, last, moment=None, fill=None):
        fork = Fork(partial(self.scenario.work, self.lake), moment, fill)
        try:
            self.scenario.attend(self.lake, fork, last)
        finally:
            result = fork.result()
        return fork, result

    def _finish(self):
        self.scenario.between(self.lake)
        _, result = self._start(last=True)
        assert result.status == 0, f"the next run failed:\n{result.output}"
        return apart(self.scenario.state, self.lake)


def abuse(name, trial, fault, count, seed):
    """Returns how many of the faults did harm."""
    dice, done, harmed = random.Random(f"{seed} {name} {fault}"), 0, 0
    for _ in range(count * 10):
        if done == count:
            break
        moment, spare = trial.choose(dice), dice.choice(SPARE_BYTES) if fault == "fills" else None
        try:
            done += trial.interrupt(moment, spare)
        except AssertionError as error:
            done, harmed = done + 1, harmed + 1
            print(f"FAILED {name}, {fault}, {moment}: {error}", flush=True)
    if count:
        print(f"{name}: {done - harmed} of {count} {fault} did no harm", flush=True)
    return count - done + harmed


def preload():
    """Every fork then starts with the imports done."""
    os.environ.update(NO_TELEMETRY)
    gc.disable()
    own = [module.name for module in pkgutil.walk_packages(lakemill.__path__, "lakemill.")]
    for name in (*SLOW_IMPORTS, *own):
        if not any(
            part in name for part in ("__main__", ".deploy", ".assets", ".doctor", ".review", "bricks")
        ):
            with contextlib.suppress(ImportError):
                importlib.import_module(name)
    # Or each fork's collector would walk these objects, and so copy their pages.
    gc.freeze()
    gc.enable()


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument(
        "names", nargs="*", metavar="SCENARIO", help=f"Of {', '.join(SCENARIOS)}; by default all."
    )
    parser.add_argument("--kills", type=int, default=15, help="How often to kill each with -9.")
    parser.add_argument("--fills", type=int, default=5, help="How often to fill the disk under each.")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    if unknown := set(options.names) - set(SCENARIOS):
        parser.error(f"no scenario named {', '.join(unknown)}")
    preload()
    harmed = 0
    with tempfile.TemporaryDirectory() as scratch:
        (disk := Path(scratch, "disk")).mkdir()
        with small_disk(disk) as is_mounted:
            if not is_mounted:
                print("Mounting is not allowed, so a file size limit stands in for the full disk.")
            for name in options.names or SCENARIOS:
                trial = Trial(SCENARIOS[name](), disk, Path(scratch, name), is_mounted)
                for fault in ("kills", "fills"):
                    harmed += abuse(name, trial, fault, getattr(options, fault), options.seed)
    sys.exit(1 if harmed else 0)


if __name__ == "__main__":
    main()
