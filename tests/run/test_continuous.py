import signal
import subprocess
import sys
from dataclasses import replace
from datetime import timedelta

import pytest

from lakemill.pipeline.run.continuous import Poller
from lakemill.seeds import select_tables
from tests.run.shop import change, line, open_shop


def test_polls_build_only_what_changed_and_outlast_an_outage(lake, capsys):
    open_shop(lake).seed("shop", rules="table,rule\n")
    poller = Poller(lake.project, None, 0, select_tables(lake.project))

    def poll():
        poller.poll()
        return capsys.readouterr().out

    assert "3 built" in poll()
    poll()
    loads = lake.rows("select count(*) from ops.loads")
    assert poll() == ""
    assert lake.rows("select count(*) from ops.loads") == loads

    (lake.root / "shop.db").rename(lake.root / "away.db")
    assert "2 failed" in poll()
    (lake.root / "away.db").rename(lake.root / "shop.db")
    assert "shop.orders loads again" in poll()

    change(lake, "insert into orders values (4, 1)")
    output = poll()
    assert line(output, "shop.totals").startswith("shop.totals gold built")
    assert "shop.people" not in output
    assert lake.rows("select qty from shop_gold.totals") == [(12,)]

    lake.seed("shop", rules="table,column,rule,argument\norders,qty,default,0\n")
    assert line(poll(), "shop.orders").startswith("shop.orders silver")


def test_a_scheduled_table_waits_for_its_time(lake):
    open_shop(lake)
    selection = select_tables(lake.project, ["shop.people"])
    poller = Poller(lake.project, None, 0, selection)
    feed = replace(selection.tables[0].feeds[0], options={"schedule": "0 0 1 1 *"})
    assert poller.schedule.is_due(feed)
    attempts = poller.schedule.of(feed.domain, feed.table, feed.source)
    attempts.succeed(more=False)
    assert not poller.schedule.is_due(feed)
    attempts.succeeded_at -= timedelta(days=367)
    assert poller.schedule.is_due(feed)


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no SIGTERM to catch")
def test_a_signal_stops_it_cleanly(lake):
    command = [sys.executable, "-m", "lakemill", "run", "--continuous", "--interval", "1h"]
    with subprocess.Popen(command, cwd=lake.root, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert "Polling every 3600 s" in process.stdout.readline()
            process.send_signal(signal.SIGTERM)
            assert "Stopped." in process.communicate(timeout=120)[0]
        finally:
            process.kill()
    assert process.returncode == 0
