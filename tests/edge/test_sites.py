"""`lakemill sites`: the seeds, the live view and its alerts."""

import json
import threading
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from lakemill.plants.landing import table_landing
from lakemill.plants.live import operations, view
from lakemill.plants.seeds import read_sites
from lakemill.warehouse import connect
from lakemill_sources.edge import config, records
from lakemill_sources.edge.records import SECOND, Sample
from lakemill_sources.edge.sinks.folder import Folder

SITES = """
    site,server,endpoint,security,sink,destination,broker,active,options
    North,dryer,opc.tcp://d,aes256_sha256_rsapss,zerobus,main.landing.readings,amqp://edge@mq,,spool_mb=500
    north,packer,opc.tcp://p,none,,,,,publish_ms=1000; zerobus=https://z.test; workspace=https://w.test
    south,,opc.tcp://south:4840,,,,,,
    west,,opc.tcp://west:4840,,,,,prod,
    """


def exported(lake, site):
    lake.cli("sites", "export", site, "--output", "site.yml")
    return config.load(lake.root / "site.yml")


def test_the_agent_reads_what_is_exported(lake):
    lake.write("seeds/sites.csv", SITES)
    lake.write(
        "seeds/tags.csv",
        """
        site,server,tag,node,deadband,active
        north,packer,007,ns=2;i=7,,
        north,dryer,heat: {{ x }} #1,ns=2;s=Öfen,0.5,
        *th,,retired,ns=2;i=8,,false
        s*|west,,no,nsu=urn:plant;s=A,,
        """,
    )
    north = exported(lake, "north")
    assert (north.site, north.spool_mb, north.broker.url) == ("North", 500, "amqp://edge@mq")
    assert north.sink.table == "main.landing.readings"
    assert [
        (s.name, s.security, s.publish_ms, [(t.name, t.deadband) for t in s.tags]) for s in north.servers
    ] == [
        ("dryer", "Aes256Sha256RsaPss", 250, [("heat: {{ x }} #1", 0.5)]),
        ("packer", "None", 1000, [("007", 0)]),
    ]
    south = exported(lake, "SOUTH")
    assert (south.sink.path, south.servers[0].security) == (lake.root / "plant_data", "Basic256Sha256")
    assert [tag.name for tag in south.servers[0].tags] == ["no"]
    assert "No active site" in lake.cli("sites", "export", "west", expect=2).output
    assert "opc.tcp://west" in lake.cli("sites", "export", "west", "--target", "prod").output


def test_a_german_excel_file_gives_the_same(lake):
    lake.write("seeds/sites.csv", "Site;Endpoint\r\nnord;opc.tcp://plc:4840\r\n;\r\n".encode("utf-8-sig"))
    lake.write(
        "seeds/tags.csv",
        'Messstellen\r\nTag;Node;Deadband\r\nTrockner Köln;"ns=2;i=1";0,5\r\n'.encode("cp1252"),
    )
    assert exported(lake, "nord").servers[0].tags == (
        config.Tag(name="Trockner Köln", node="ns=2;i=1", deadband=0.5),
    )


def test_check_reports_every_mistake_with_the_other_seeds(lake):
    lake.write("seeds/connections.csv", "connection,kind\nerp,fiels\n")
    lake.write(
        "seeds/sites.csv",
        """
        site,server,endpoint,sink,broker,silent_after,options
        north,a,plc,,,,
        north,b,opc.tcp://b,,amqp://edge:hunter2@host,,spool=1
        south,,opc.tcp://s,zerobus,,,
        east,,opc.tcp://e,,,10s,
        east,,opc.tcp://e,,,20s,
        """,
    )
    lake.write(
        "seeds/tags.csv",
        """
        site,tag,node,deadband
        nort,t,ns=2;i=1,
        north,t,ns=2;i=1,
        south,t,Dryer,
        south,t,ns=2;i=1,
        south,u,ns=2;i=1,-1
        """,
    )
    output = lake.cli("check", expect=2).output
    for expected in (
        "connections.csv:2:",
        "sites.csv:2: endpoint: write an address",
        "sites.csv:3: broker: the address holds a password",
        'sites.csv:3: no option named "spool" here. Did you mean "spool_mb"?',
        "sites.csv:4: destination: this setting is required",
        "sites.csv:4: workspace: this setting is required",
        "sites.csv:5: silent_after would pass between two heartbeats",
        "sites.csv:6: silent_after differs",
        'sites.csv:6: this site already has a server "main"',
        'tags.csv:2: no site named "nort". Did you mean "north"?',
        "tags.csv:3: the column `server` must name a server of north",
        'tags.csv:4: "Dryer" is not an OPC UA node id',
        'tags.csv:5: line 4 already gives south a tag "t"',
        "tags.csv:6: deadband:",
    ):
        assert expected in output, output
    assert "hunter2" not in output


def land(lake, site, *lines):
    Folder(lake.root / "out [1]" / site).write(lines, 0)


def beat(site, time, quality="good", **fields):
    return records.record("heartbeat", site, time, server="main", quality=quality, **fields)


@pytest.fixture
def now(lake):
    """Five sites, one in each state."""
    now = records.now() // (10 * SECOND) * 10 * SECOND
    names = ("busy", "gone", "cut", "still", "new")
    lake.write(
        "seeds/sites.csv",
        "site,endpoint,destination\n" + "".join(f"{n},opc.tcp://p,out [1]\n" for n in names),
    )
    lake.write("seeds/tags.csv", "tag,node,unit\nheat,i=1,°C\nslow,i=2,\nunseen,i=3,\n")
    heat = [
        records.reading("busy", Sample("heat", now - n * SECOND // 2, 40 - n // 20)) for n in range(1, 241)
    ]
    gap = records.record(
        "gap", "busy", now - 9, end_time=now, tag="heat", status="restart", filled=False, value=0.0
    )
    land(lake, "busy", *heat, gap, records.reading("busy", Sample("slow", now - 80_000 * SECOND, "B7")))
    land(lake, "busy", *heat, gap, beat("busy", now))
    land(
        lake,
        "gone",
        beat("gone", now - 600 * SECOND),
        records.reading("gone", Sample("heat", now + 9999 * SECOND, 1)),
    )
    land(lake, "cut", beat("cut", now, "bad", value_text="server main: refused"))
    land(lake, "still", beat("still", now), records.reading("still", Sample("heat", now - 600 * SECOND, 1)))
    return now


def test_the_live_view_needs_no_warehouse(lake, now):
    moment = datetime.fromtimestamp(now / SECOND, UTC)
    views = {site.site: site for site in operations(lake.project, now=moment)}
    assert not lake.project.database.exists()
    assert {name: site.state for name, site in views.items()} == {
        "busy": "live",
        "gone": "silent",
        "cut": "disconnected",
        "still": "stalled",
        "new": "silent",
    }
    assert (views["gone"].silent_seconds, views["cut"].note) == (600, "server main: refused")
    busy = views["busy"]
    assert (busy.rate, busy.unfilled_gaps, len(busy.gaps)) == (2, 1, 1)
    assert busy.last_reading == moment - timedelta(seconds=0.5)
    heat, slow, unseen = busy.tags
    assert (heat.value, heat.unit, slow.text, unseen.time) == (40, "°C", "B7", None)
    assert [value for _, value in heat.series] == pytest.approx([28.95 + n for n in range(12)])

    land(lake, "busy", records.reading("busy", Sample("heat", now, 41)))
    assert operations(lake.project, now=moment)[0].tags[0].value == 41


def test_a_table_gives_the_same_view_as_a_folder(lake, now):
    with connect(lake.project) as warehouse:
        warehouse.execute(
            "create table main.taken as from read_parquet(?)", [f"{lake.root}/out*/*/*/*.parquet"]
        )
        sites = read_sites(lake.project).values()
        views = [
            view(s, table_landing(warehouse, "lakehouse.main.taken", s.name), now, 600 * SECOND)
            for s in sites
        ]
    assert views == operations(lake.project, now=datetime.fromtimestamp(now / SECOND, UTC))


def test_silence_fails_the_status_and_is_posted_once(lake, now, monkeypatch):
    posted, answers = [], [500, 200, 200]

    class Chat(BaseHTTPRequestHandler):
        def do_POST(self):
            posted.append(json.loads(self.rfile.read(int(self.headers["Content-Length"])))["text"])
            self.send_response(answers.pop(0))
            self.end_headers()

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Chat) as chat:
        threading.Thread(target=chat.serve_forever, args=[0.05], daemon=True).start()
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        monkeypatch.setenv("LAKEMILL_SITE_ALERT_URL", f"http://127.0.0.1:{chat.server_port}/dummy-key")
        failed = lake.cli("sites", "status", expect=1).output
        assert "not delivered (500)" in failed and "dummy-key" not in failed
        for _ in range(2):
            assert (
                "Alert: gone is silent, cut is disconnected" in lake.cli("sites", "status", expect=1).output
            )
        land(lake, "gone", records.reading("gone", Sample("slow", now, 1)))
        lake.cli("sites", "status", expect=1)
        chat.shutdown()
    assert len(posted) == 3 and "Site gone is silent." in posted[1]
    assert posted[2] == "Site gone is live again."


def test_an_outage_has_no_rate_no_line_and_no_hidden_gap(lake, now):
    def gap(start, filled):
        fields = {"end_time": start + 1, "tag": "slow", "status": "restart", "filled": filled, "value": 0.0}
        return records.record("gap", "new", start, **fields)

    times = [now - seconds * SECOND for seconds in (590, 580, 410, 400)]
    readings = [records.reading("new", Sample("heat", time, 1)) for time in times]
    gaps = [gap(now - 9000 * SECOND, False), *(gap(times[0] + n, True) for n in range(60))]
    land(lake, "new", *readings, *gaps)
    site = operations(lake.project, now=datetime.fromtimestamp(now / SECOND, UTC))[-1]
    assert (site.state, site.rate, site.silent_seconds) == ("silent", 0, 400)
    assert (site.unfilled_gaps, site.gaps[0].filled) == (1, False)
    assert site.tags[0].breaks == (site.tags[0].series[2][0],)
