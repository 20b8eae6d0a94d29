"""Requests past each of the receiver's limits, against processes whose memory and CPU time are capped."""

import gzip
import json
import os
import socket
import subprocess
import sys
from contextlib import ExitStack, suppress

import pytest

from lakemill_sources.webhook.connection import MAX_HEADERS
from lakemill_sources.webhook.receiver import MAX_BODY, MAX_BUFFERED
from tests.sources.receiving import SECRET, digest, receiving
from tests.support.lake import Lake

pytest.importorskip("resource")
MIB = 2**20
HEAD = b"POST /hook/in HTTP/1.1\r\nhost: x\r\nfdx-signature: x\r\n"
CHUNKED = HEAD + b"transfer-encoding: chunked\r\n\r\n"


def capped(mebibytes, setup=""):
    """What to give Python in place of `-m lakemill`."""
    return (
        "-c",
        f"import resource; resource.setrlimit(resource.RLIMIT_DATA, ({mebibytes * MIB},) * 2)\n"
        f"resource.setrlimit(resource.RLIMIT_CPU, (30, 30))\n{setup}\n"
        "from lakemill.ui import cli; cli.main()",
    )


def started(lake, setup=""):
    lake.write("seeds/connections.csv", "connection,kind,options\nhook,webhook,signature=fedex\n")
    lake.seed("d", tables="table,connection,object\nt,hook,in\n")
    return receiving(lake, env=os.environ | {"SOURCES__HOOK__SECRET": SECRET}, program=capped(1024, setup))


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    lake = Lake.create(tmp_path_factory.mktemp("limits") / "project")
    with started(lake) as running:
        running.lake = lake
        yield running


def connect(client):
    return socket.create_connection((client.base_url.host, client.base_url.port), timeout=30)


def send(client, body, **headers):
    return client.post("/hook/in", content=body, headers={"fdx-signature": digest(body).hex(), **headers})


@pytest.mark.parametrize(
    ("start", "filling"),
    [
        (b"POST /", b"a"),
        (HEAD + b"x: ", b"a"),
        (HEAD, b"x: a\r\n"),
        (CHUNKED + b"0\r\n", b"x: a\r\n"),
        (CHUNKED + b"1;", b"a"),
        (CHUNKED + b"ffffffffff\r\n", b"a"),
    ],
    ids=["address", "one header", "many headers", "trailers", "chunk extension", "body"],
)
def test_a_request_that_never_ends_is_cut_off(client, start, filling):
    with connect(client) as raw, pytest.raises(ConnectionError):
        raw.sendall(start)
        for _ in range(2 * MAX_BODY // MIB):
            raw.sendall(filling * (MIB // len(filling)))
    assert client.get("/health").status_code == 200


@pytest.mark.parametrize(("size", "status"), [(MAX_HEADERS, b"200"), (MAX_HEADERS + 1, b"400")])
def test_the_size_of_headers(client, size, status):
    with connect(client) as raw:
        raw.sendall(b"GET /health HTTP/1.1\r\nx: ".ljust(size - 4, b"a") + b"\r\n\r\n")
        assert raw.recv(12).endswith(status)


def test_a_compressed_body_is_refused_unread(client):
    answer = send(client, gzip.compress(b" " * MIB) * 10, **{"content-encoding": "gzip"})
    assert (answer.status_code, answer.headers["accept-encoding"]) == (415, "identity")


def test_bodies_in_memory_are_bounded(client):
    most, refusals = b" " * (MAX_BODY - 1), 0
    with ExitStack() as stack:
        senders = [stack.enter_context(connect(client)) for _ in range(MAX_BUFFERED // MAX_BODY + 3)]
        for raw in senders:
            with suppress(ConnectionError):
                raw.sendall(HEAD + b"content-length: %d\r\n\r\n" % MAX_BODY + most)
        for raw in senders:
            try:
                raw.sendall(b" ")
                status = raw.recv(12)[-3:]
            except ConnectionError:
                status = b"503"
            assert status in (b"401", b"503")
            refusals += status == b"503"
    assert 0 < refusals < len(senders) / 2
    assert client.post("/hook/in", content=most, headers={"fdx-signature": "x"}).status_code == 401


def test_slow_senders_are_cut_off(lake):
    sooner = (
        "from lakemill_sources.webhook import connection, receiver\n"
        "connection.HEADER_SECONDS = receiver.BODY_SECONDS = 2"
    )
    with started(lake, sooner) as client, ExitStack() as stack:
        silent, in_headers, in_body, after_an_answer = (
            stack.enter_context(connect(client)) for _ in range(4)
        )
        in_headers.sendall(HEAD)
        in_body.sendall(HEAD + b"content-length: 2\r\n\r\n{")
        after_an_answer.sendall(b"GET /health HTTP/1.1\r\n\r\n")
        while (byte := after_an_answer.recv(1)) != b"}":
            assert byte
        after_an_answer.sendall(b"\r\n")
        assert in_body.recv(12).endswith(b"408")
        for raw in (silent, in_headers, after_an_answer):
            with suppress(ConnectionError):
                assert raw.recv(1) == b""


def test_no_signed_body_stops_the_load(client):
    wide = json.dumps(dict.fromkeys(map(str, range(4000)), 1)).encode()
    bodies = {
        b"[" * MAX_BODY: "nested more than 100",
        b"[" * 101 + b"]" * 101: "nested more than 100",
        b"[" + b"0," * (MAX_BODY // 2 - 2) + b"0]": "over 1,000,000 items",
        b"{}\n" * (MAX_BODY // 3): "over 1,000,000 items",
        json.dumps([{f"key{n}": 1} for n in range(5000)]).encode(): "5,000 different fields",
        b"[" + b"{}," * 100_000 + wide + b"]": "4,000 different fields",
        b'{"id": ' + b"9" * MIB + b"}": "too long",
    }
    for body in (*bodies, b'{"id": 1}'):
        assert send(client, body).json() == {"status": "stored"}
    done = subprocess.run(
        [sys.executable, *capped(2048), "ingest"], cwd=client.lake.root, capture_output=True
    )
    assert done.returncode == 0, (done.stdout + done.stderr)[-2000:]
    *faulty, sound = client.lake.rows("select id, _fault from d_bronze.t order by _sequence")
    assert sound == (1, None)
    assert all(words in fault for words, (_, fault) in zip(bodies.values(), faulty, strict=True)), faulty
