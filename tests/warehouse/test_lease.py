"""The lock that machines share on Databricks, through the real SDK against the workspace fake."""

import threading
import time
from dataclasses import replace

import pytest

from lakemill.errors import LakemillError
from lakemill.warehouse import lease
from tests.support.sail_connector import Cursor


@pytest.fixture
def project(lake, workspace, monkeypatch):
    monkeypatch.setattr(lease, "SECONDS", 4)
    return replace(lake.project, target="prod")


def until(condition):
    for _ in range(2400):
        if condition():
            return
        time.sleep(0.05)
    raise AssertionError("it never happened")


def test_a_holder_whose_statements_are_stuck_in_the_queue_keeps_the_lock(project, workspace, monkeypatch):
    catalog, execute, unstuck = workspace.catalogs["prod"], Cursor.execute, threading.Event()
    pulses = workspace.folder / "Volumes/prod/ops/locks"

    def queued(cursor, sql, *arguments, **options):
        if threading.current_thread() is not threading.main_thread():
            unstuck.wait()
        return execute(cursor, sql, *arguments, **options)

    monkeypatch.setattr(Cursor, "execute", queued)
    with lease.lease(project, "trial") as held:
        try:
            catalog.query("update ops.lock_trial set expires = 1")
            until(lambda: "put_file" in workspace.writes)
            monkeypatch.setattr(lease, "SECONDS", 120)
            with pytest.raises(LakemillError, match="is held by"), lease.lease(project, "trial", wait=0):
                pass
        finally:
            unstuck.set()
        held.good_until = 0
        held.check()
    assert catalog.query("select expires from ops.lock_trial") == [(0,)] and not any(pulses.iterdir())


def test_without_the_right_to_the_volume_it_renews_through_the_warehouse(project, workspace):
    catalog, workspace.refused = workspace.catalogs["prod"], {"put_file": 403}
    with lease.domain_leases(project, "load", ["a", "b"]):
        for name in "ab":
            catalog.query(f"update ops.lock_load_{name} set expires = 1")
        until(lambda: all(catalog.query(f"select expires > 1 from ops.lock_load_{n}")[0][0] for n in "ab"))


def test_a_holder_that_was_replaced_stops_and_leaves_the_lock_alone(project, workspace):
    catalog = workspace.catalogs["prod"]
    with lease.lease(project, "trial") as held:
        catalog.query("update ops.lock_trial set holder = 'another', expires = 1")
        held.good_until = 0
        with pytest.raises(LakemillError, match="lost the trial lock"):
            held.check()
    assert catalog.query("select * from ops.lock_trial") == [("another", 1)]
    with lease.lease(project, "trial", wait=0) as held:
        assert catalog.query("select holder from ops.lock_trial") == [(held.holder,)]
