import json
import logging
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from lakemill.errors import LakemillError
from lakemill.pipeline.notify import Condition, announce
from lakemill.pipeline.notify.webhook import Webhook, form_of
from lakemill.pipeline.run.continuous import Poller
from lakemill.seeds import select_tables


@pytest.fixture
def chat(monkeypatch):
    class Channel(BaseHTTPRequestHandler):
        def do_POST(self):
            server.bodies.append(self.rfile.read(int(self.headers["Content-Length"])))
            self.send_response(server.status)
            self.end_headers()

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Channel) as server:
        server.bodies, server.status = [], 202
        server.url = f"http://127.0.0.1:{server.server_port}/dummy-key"
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        monkeypatch.setenv("NOTIFY__URL", server.url)
        yield server
        server.shutdown()


def heard(chat):
    """The lines of each message since the last look, without the title."""
    bodies, chat.bodies = chat.bodies, []
    return [json.loads(body)["text"].splitlines()[1:] for body in bodies]


def test_each_trouble_and_recovery_is_posted_once(lake, chat, monkeypatch, caplog):
    caplog.set_level(logging.INFO, "httpx")
    lake.write("seeds/connections.csv", "connection,kind,location\nerp,files,data\n")
    lake.seed(
        "shop",
        tables="table,connection,object\norders,erp,orders.csv\nlate,erp,late.csv\n",
        columns="table,column,type\norders,day,date\n",
        rules="table,column,rule,argument,action\norders,day,freshness,2d,warn\n",
    )
    lake.write("data/orders.csv", "id,day\n1,2020-01-01\n")
    chat.status = 500
    output = lake.cli("run", "--select", "shop.orders").output
    assert "not delivered (500)" in output and "dummy-key" not in output + caplog.text
    assert heard(chat) == [["shop.orders is stale."]]

    chat.status, told, poll = 202, [], Poller.poll

    def scripted(poller):
        told.append(heard(chat))
        if len(told) == 4:
            lake.write("data/late.csv", "id,n\n1,1\n")
            lake.write("data/orders.csv", "id,day\n1,2999-01-01\n")
        if len(told) == 6:
            raise KeyboardInterrupt
        return poll(poller)

    monkeypatch.setattr(Poller, "poll", scripted)
    with pytest.raises(KeyboardInterrupt):
        Poller(lake.project, None, 0, select_tables(lake.project)).run()
    ((late, orders),) = told[1]
    assert late == "shop.late could not be loaded from erp."
    assert orders.startswith("shop.orders is stale. Since 20")
    assert told[4] == [["shop.late loads again.", "shop.orders is fresh again."]]
    assert told[2] == told[3] == told[5] == []


def test_a_run_that_cannot_start_is_posted_without_its_message(lake, chat):
    lake.seed("shop", tables="table,connection,object\norders,nowhere,orders.csv\n")
    for _ in range(2):
        assert "nowhere" in lake.cli("run", expect=2).output
    assert heard(chat) == [["The run stopped before its end. See its output."]]
    lake.seed("shop", tables="table,connection,object\n")
    lake.cli("run")
    assert heard(chat) == [["The run finishes again."]]


@pytest.mark.parametrize("url", ["dummy-key", "http://[dummy-key"])
def test_a_bad_address_is_only_a_warning(lake, monkeypatch, url):
    monkeypatch.setenv("NOTIFY__URL", url)
    lake.seed("shop", tables="table,connection,object\norders,nowhere,orders.csv\n")
    output = lake.cli("run", expect=2).output
    assert "Warning: The alert was not delivered" in output and "dummy-key" not in output


def test_an_outage_of_5000_tables_fits_each_service(chat):
    lines = [f"<b> *{'é' * 300}* table_{n}_x" for n in range(5000)]
    for form in ("slack", "teams"):
        Webhook(chat.url, "", form).post("lakemill", lines)
    slack, teams = map(json.loads, chat.bodies)
    texts = [block["text"] for block in slack["blocks"]]
    assert len(texts) <= 50 and texts[-1]["text"] == "And 4,980 more."
    assert all(t["type"] == "plain_text" and len(t["text"]) <= 3000 and "<" not in t["text"] for t in texts)
    (attachment,) = teams["attachments"]
    assert (teams["type"], attachment["contentType"]) == (
        "message",
        "application/vnd.microsoft.card.adaptive",
    )
    assert attachment["content"]["body"][1]["inlines"][0]["text"].startswith("<b> *é")
    assert len(chat.bodies[1]) < 28_000


def test_the_address_tells_the_service():
    assert form_of("https://hooks.slack.com/services/x") == "slack"
    assert form_of("https://prod-1.westus.logic.azure.com:443/workflows/x") == "teams"
    assert form_of("https://x.environment.api.powerplatform.com/powerautomate/x") == "teams"
    assert form_of("https://chat.example.com/hooks.slack.com") == "text"


def test_a_damaged_state_is_told_again_and_a_newer_one_is_refused(lake, chat):
    def tell():
        announce(
            lake.project, "run", {"t": Condition(False, "t failed.")}, Webhook(chat.url, "url", ""), "title"
        )

    state = lake.write(".lakemill/local/run_alerts.json", "")
    tell()
    tell()
    assert heard(chat) == [["t failed."]]
    state.write_text('{"format": 2}', "utf-8")
    with pytest.raises(LakemillError, match="Upgrade lakemill"):
        tell()
