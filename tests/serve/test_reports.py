"""The report API, over files that `publish` wrote."""

import csv
import json
import random
from datetime import UTC, datetime, timedelta
from decimal import Decimal

import pyarrow.parquet as pq
import pytest

from lakemill.warehouse import connect, ops
from tests.serve.shop import client
from tests.support.lake import Lake
from tests.support.stores import BUCKET, s3

START = datetime(2026, 1, 1, tzinfo=UTC)
ROWS = 120_000
READINGS = f"""
    select i as id,
        case when i % 1000 > 0 then timestamptz '2026-01-01 00:00:00Z' + to_seconds(i // 7) end as "at",
        's' || i % 3 as site, i % 2 as "limit"
    from range({ROWS}) as numbers(i) order by hash(i)
"""
ODD = """
    select date '2026-01-01' + i::int as day, 12345678901234567890.12::decimal(30,2) as amount,
        'nan'::double as ratio, '=1+1' as note, timestamp '2026-01-01 08:00:00.25' as seen,
        ['a'] as tags, 1 as "no. of__x ", null::text as never
    from range(3) as numbers(i)
"""
MARTS = (
    "readings,from,t,publish=parquet\ndays,from,t,publish=parquet; time=day\nflat,from,t,publish=parquet\n"
)
ADDRESS = "/api/marts/plant/readings/rows"


def publish(lake, **marts):
    with connect(lake.project) as warehouse:
        ops.prepare(warehouse)
        warehouse.execute("create schema if not exists plant_gold")
        for name, query in marts.items():
            warehouse.execute(f"create or replace table plant_gold.{name} as {query}")
    lake.cli("publish", "--force", *(f"--select=plant.{name}" for name in marts))


@pytest.fixture(scope="module")
def plant(tmp_path_factory):
    lake = Lake.create(tmp_path_factory.mktemp("reports") / "project")
    lake.write("seeds/connections.csv", "connection,kind,location\ndrop,files,drop\n")
    lake.seed(
        "plant",
        tables="table,connection,object\nt,drop,t.csv\n",
        marts=f"mart,kind,expression,options\n{MARTS}",
    )
    publish(lake, readings=READINGS, days=ODD, flat="select i as id from range(5) as numbers(i)")
    return lake


@pytest.fixture(scope="module")
def api(plant):
    with client(plant) as started:
        yield started


def at(seconds):
    return (START + timedelta(seconds=seconds)).isoformat()


def pages(api, page):
    rows = page["rows"]
    while page["next"]:
        page = api.get(page["next"]).json()
        rows += page["rows"]
    return [row["id"] for row in rows]


def test_pages_of_any_window_are_exactly_its_rows(api):
    dice = random.Random(3)
    # Row groups end near multiples of 1,430 seconds.
    for start in [-50, 1420, 7140, 17100, 99999, *(dice.randrange(17000) for _ in range(10))]:
        end, sites = start + dice.randrange(200), dice.sample(["s0", "s1", "s2"], dice.randint(1, 3))
        asked = {"from": at(start), "to": at(end), "site": sites, "limit": dice.randint(30, 300)}
        expected = [i for i in range(ROWS) if i % 1000 and start <= i // 7 < end and f"s{i % 3}" in sites]
        assert pages(api, api.get(ADDRESS, params=asked).json()) == expected
    everything = pages(api, api.get(ADDRESS, params={"limit": 59_990, "columns": "id"}).json())
    assert sorted(everything) == list(range(ROWS))


def test_only_the_window_is_read(plant, api, monkeypatch):
    groups, read = set(), pq.ParquetFile.read_row_group
    monkeypatch.setattr(
        pq.ParquetFile, "read_row_group", lambda f, n, *a, **k: groups.add(n) or read(f, n, *a, **k)
    )
    rows = api.get(f"{ADDRESS}?from=2026-01-01T04:30:00+02:00&to=2026-01-01T02:30:01&key.limit=1").json()[
        "rows"
    ]
    assert rows[0] == {"id": 63001, "at": "2026-01-01T02:30:00Z", "site": "s1", "limit": 1}
    (group,) = groups
    stored = pq.read_metadata(plant.root / "published/local/plant/readings.parquet")
    assert len(rows) == 3 and stored.row_group(group).num_rows <= 10_000


def test_values_are_exact_in_json_and_harmless_in_csv(api):
    address = "/api/marts/plant/days/rows?from=2026-01-01T12:00&limit=1"
    assert json.loads(api.get(address).text, parse_float=Decimal)["rows"] == [
        {
            "day": "2026-01-02",
            "amount": Decimal("12345678901234567890.12"),
            "ratio": "nan",
            "note": "=1+1",
            "seen": "2026-01-01T08:00:00.250000",
            "tags": ["a"],
            "no. of__x ": 1,
            "never": None,
        }
    ]
    following = api.get(api.get(f"{address}&format=csv").links["next"]["url"])
    (row,) = csv.DictReader(following.text.splitlines())
    assert (row["day"], row["note"]) == ("2026-01-03", "'=1+1") and not following.links
    assert pages(api, api.get("/api/marts/plant/flat/rows?limit=2").json()) == [0, 1, 2, 3, 4]


@pytest.mark.parametrize(
    ("address", "message"),
    [
        ("readings/rows?sitte=s1", 'Did you mean "site"'),
        ("readings/rows?id=x", 'cannot be compared with "x".'),
        ("readings/rows?from=1/2/2026", "is not a time"),
        ("readings/rows?from=2026-02-01&to=2026-01-01", "later than"),
        ("readings/rows?cursor=abc", "not from this query"),
        ("readings/rows?limit=0", "limit"),
        ("days/rows?from=2026-01-01T00:00Z", "no time zone"),
        ("flat/rows?from=2026-01-01", "no time column"),
        ("t/rows", "not a mart"),
    ],
)
def test_a_bad_request_is_explained(api, address, message):
    answer = api.get(f"/api/marts/plant/{address}")
    assert answer.status_code in (400, 404) and message in answer.json()["message"]


def test_paging_goes_on_across_a_publish_or_says_that_it_cannot(plant, api):
    first = api.get(ADDRESS, params={"from": at(10), "to": at(20), "limit": 10}).json()
    try:
        publish(plant, readings=f"select * from ({READINGS}) where id not between 5 and 50")
        assert pages(api, first) == list(range(70, 140))
        publish(plant, readings=f"select * from ({READINGS}) where id <> 78")
        assert api.get(first["next"]).status_code == 409
    finally:
        publish(plant, readings=READINGS)


def test_broken_seeds_stop_no_answers(plant, api):
    file = plant.root / "seeds/plant/plant_marts.csv"
    assert len(api.get("/api/marts").json()) == 3
    before = file.read_bytes()
    file.write_bytes(before + b'"never closed')
    status = api.get(ADDRESS).status_code
    file.write_bytes(before)
    assert status == 200


def test_a_copy_in_a_bucket_is_served_and_followed(lake, tmp_path, monkeypatch):
    lake.write("seeds/connections.csv", f"connection,kind,location\nbucket,files,s3://{BUCKET}/served\n")
    marts = "mart,kind,expression,options\nflat,from,t,publish=parquet:bucket\n"
    lake.seed("plant", tables="table,connection,object\nt,bucket,t.csv\n", marts=marts)
    with s3(tmp_path) as store, client(lake) as api:
        for name, value in store.secrets.items():
            monkeypatch.setenv(f"SOURCES__BUCKET__{name.upper()}", value)
        assert api.get("/api/marts/plant/flat/rows").status_code == 404
        for count in (3, 5):
            publish(lake, flat=f"select i as id from range({count}) as numbers(i)")
            assert pages(api, api.get("/api/marts/plant/flat/rows?limit=2").json()) == list(range(count))
