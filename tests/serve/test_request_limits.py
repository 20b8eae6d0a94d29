"""Requests and pages at and past each limit, against a server whose memory and time are capped."""

import json

import httpx
import pyarrow as pa
import pyarrow.parquet as pq

from lakemill.pipeline.publish.layout import GROUP_ROWS
from tests.reliability.test_limits import CPU_SECONDS, MEMORY, MIB, resource
from tests.serve.shop import server


def cap():
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY, MEMORY))
    resource.setrlimit(resource.RLIMIT_CPU, (CPU_SECONDS, CPU_SECONDS))


def edit_with(rows):
    return b'{"edits": [{"seed": "rules", "domain": "shop", "version": "", "rows": [' + rows + b"]}]}"


def publish(shop, columns, groups):
    path = shop.write("published/local/shop/total.parquet", b"")
    with pq.ParquetWriter(path, (group := pa.table(columns)).schema) as writer:
        for _ in range(groups):
            writer.write_table(group)


def test_the_server_answers_each_and_stays_up(shop):
    wrong_cells = json.dumps(dict.fromkeys(map(str, range(10**6)), 1)).encode()
    requests = [
        (b" " * (64 * MIB + 1), 413, "67,108,864 bytes"),
        (edit_with(b"{}," * (20 * MIB) + b"{}"), 413, "4,000,000 values"),
        (b"[" * MIB, 400, "body"),
        (edit_with(b"1," * 3 * 10**6 + b"1"), 400, "rows.0"),
        (edit_with(wrong_cells), 400, "rows.0"),
        (edit_with(b'{"rule": "' + b"x" * MIB + b'"}'), 400, "100000 characters"),
        (edit_with(b'{"' + b"x" * MIB + b'": 1}'), 400, "rows.0"),
    ]
    with (
        server(shop, preexec_fn=cap) as address,
        httpx.Client(base_url=address, timeout=120, trust_env=False) as api,
    ):
        for body, status, words in requests:
            answer = api.post("/api/check", content=body, headers={"content-type": "application/json"})
            assert (answer.status_code, words in answer.json()["message"]) == (status, True), answer.text[
                :300
            ]
            assert len(answer.content) < 2000
        for page, most in (("tables/shop/lots/rows", 1000), ("marts/shop/total/rows", 100_000)):
            answer = api.get(f"/api/{page}", params={"limit": most + 1})
            assert answer.status_code == 400 and str(most) in answer.text

        # Whole pages of these would be 1 GB of text, and 100 million cells.
        numbers = pa.arange(0, GROUP_ROWS)
        for columns in (
            {"n": numbers, "text": pa.repeat("x" * 10_000, GROUP_ROWS)},
            {"n": numbers} | {f"c{n}": pa.repeat(True, GROUP_ROWS) for n in range(999)},
        ):
            publish(shop, columns, groups=10)
            answer = api.get("/api/marts/shop/total/rows?limit=100000")
            page = answer.json()
            assert len(answer.content) < 40 * MIB
            assert [row["n"] for row in page["rows"]] == list(range(len(page["rows"])))
            following = api.get(page["next"].replace("limit=100000", "limit=1")).json()
            assert following["rows"][0]["n"] == len(page["rows"]) > 100

        cells = ", ".join(f"repeat('x', 2000) as c{n}" for n in range(500))
        shop.rows(
            f"create schema shop_silver; create view shop_silver.lots as select {cells} from range(1000)"
        )
        answer = api.get("/api/tables/shop/lots/rows?limit=1000")
        assert len(answer.json()["rows"]) == 1000 and len(answer.content) < 40 * MIB
