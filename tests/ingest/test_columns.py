import json
import time
import uuid
from collections import Counter
from datetime import UTC, date, datetime, timedelta, timezone
from datetime import time as clock
from decimal import Decimal

import pyarrow as pa
import pytest

HOSTILE = [
    "net%rate",
    "net!rate",
    "OrderId",
    "order_id",
    "får",
    "för",
    "数量",
    "select",
    "_row",
    "",
    "€",
    'a"; --',
]
NOON = datetime(2026, 1, 1, 12)


def entries(source, table="t"):
    query = (
        f"select columns from ops.loads where table_name = '{table}' and columns is not null order by load"
    )
    return json.loads(source.lake.rows(query)[-1][0])


def names(source, table="t"):
    return {entry["field"]: entry["name"] for entry in entries(source, table)}


def drift(source):
    return source.lake.rows("select column_name, change, old_type, new_type from ops.drift order by load, 1")


def test_every_field_keeps_its_value_under_a_name_that_ignores_their_order(source):
    source.tables("t,db,t", "u,db,u")
    source.shows([{name: name for name in reversed(HOSTILE)}], object="u")
    source.load([{name: name for name in HOSTILE}])
    given = names(source)
    assert source.live(", ".join(f'"{name}"' for name in given.values())) == Counter([tuple(HOSTILE)])
    assert [given[field] for field in ("order_id", "数量", "_row", "column_10", "€")] == [
        *("order_id", "数量", "row", "column_10", "column_11")
    ]
    by_name = [field for field in HOSTILE if field not in ("", "€")]
    assert [names(source, "u")[field] for field in by_name] == [given[field] for field in by_name]


def test_repeated_headers_are_separate_columns(source):
    source.load(pa.table([[1], [2], [3]], names=["a", "a", "a_2"]))
    assert source.live("a, a_3, a_2") == Counter([(1, 2, 3)])


def test_spellings_that_never_meet_are_one_column_until_they_do(source):
    source.load([{"Order ID": 1}], [{"ORDERID": 2}])
    source.load([{"order_id": 1}], [{"ORDERID": 2}])
    assert source.lake.rows("select order_id from d_bronze.t order by 1") == [(1,), (2,)]
    assert drift(source) == []
    source.load([{"Order ID": 1, "order_id": 5}])
    assert names(source)["Order ID"] == "order_id"
    assert source.live(f"order_id, {names(source)['order_id']}") == Counter([(1, 5)])


def test_a_name_once_given_stays(source):
    source.load([{"net%rate": 1}])
    source.load([{"net_rate": 2, "net%rate": 1}])
    assert source.live("net_rate") == Counter([(1,)])


def test_drift_is_recorded_and_shifts_nothing(source):
    source.load([{"id": 1, "old": "x", "qty": 4, "blank": None}])
    assert {"source": "db", "field": "blank", "name": "blank", "type": "null", "present": True} in entries(
        source
    )
    output = source.load([{"id": 1, "new": "y", "qty": "four", "blank": 1}])
    assert "qty retyped from integer to text" in output
    assert drift(source) == [
        ("new", "added", None, "text"),
        ("old", "dropped", "text", None),
        ("qty", "retyped", "integer", "text"),
    ]
    assert source.live('id, "old", "new", qty, qty__text, blank') == Counter(
        [(1, None, "y", None, "four", 1)]
    )
    assert [entry["field"] for entry in entries(source) if not entry["present"]] == ["old"]


def test_a_table_does_not_widen_without_end(source):
    source.load([{"id": 1}])
    output = source.load(pa.table({f"key_{n}": [1] for n in range(20_000)}), expect=1)
    assert "over 20,000 columns" in output and source.live("id") == Counter([(1,)])


def test_a_new_column_of_nulls_changes_no_row(source):
    source.load([{"id": 1}])
    source.load(pa.table({"note": pa.array([None], pa.string()), "id": [1]}))
    assert source.lake.rows("select id, note from d_bronze.t") == [(1, None)]


def test_one_field_of_several_types(source):
    source.load([{"qty": 4}, {"qty": "four"}], [{"qty": 2.5}])
    columns = {entry["type"]: entry["column"] for entry in entries(source)}
    assert source.live(", ".join(columns[type_] for type_ in ("integer", "text", "double"))) == Counter(
        [(4, None, None), (None, "four", None), (None, None, 2.5)]
    )


def test_decimals_widen_or_get_a_sibling_and_never_round(source):
    def batch(text, *type_):
        return pa.table({"price": pa.array([Decimal(text)], pa.decimal128(*type_))})

    source.load(batch("123.4", 4, 1), batch("1.25", 3, 2))
    assert "unchanged" in source.load(batch("1.25", 3, 2), batch("123.4", 4, 1))
    source.load(batch("1.25", 3, 2), batch("0.0625", 4, 4))
    assert source.live("price, price__decimal_5_4") == Counter(
        [(Decimal("1.25"), None), (None, Decimal("0.0625"))]
    )


ID = uuid.UUID(int=1)
KEPT = [
    (pa.array([2**64 - 1], pa.uint64()), Decimal(2**64 - 1)),
    (pa.array([-5], pa.int8()), -5),
    (pa.array([0.1], pa.float32()), 0.1),
    (pa.array([float("inf")], pa.float32()), float("inf")),
    (pa.array([Decimal("1.5")], pa.decimal256(10, 1)), Decimal("1.5")),
    (pa.array([Decimal(10**50)], pa.decimal256(60, 0)), str(10**50)),
    (pa.array([Decimal("12E+2")], pa.decimal128(2, -2)), Decimal(1200)),
    (pa.array([NOON], pa.timestamp("ns")), NOON),
    (pa.array([1], pa.timestamp("ns")), "1970-01-01 00:00:00.000000001"),
    (pa.array([datetime(9999, 12, 31)], pa.timestamp("s")), datetime(9999, 12, 31)),
    (pa.array([date(1, 1, 1)], pa.date64()), date(1, 1, 1)),
    (pa.array([clock(1, 2, 3)], pa.time64("us")), "01:02:03"),
    (pa.array([timedelta(seconds=-90.5)]), "PT-90.5S"),
    (pa.array([timedelta(seconds=100)], pa.duration("s")), "PT100S"),
    (pa.array([(1, 2, 3)], pa.month_day_nano_interval()), "P1M2DT0.000000003S"),
    (pa.array(["a"]).dictionary_encode(), "a"),
    (pa.array(["a\0b"], pa.large_string()), "a\0b"),
    (pa.array(["a"], pa.string_view()), "a"),
    (pa.array([b"\xff\0"], pa.binary(2)), b"\xff\0"),
    (pa.array([ID.bytes], pa.uuid()), str(ID)),
    (pa.array([{"b": [1.5, float("nan")], "a": b"\xff"}]), '{"a":"/w==","b":[1.5,"nan"]}'),
    (pa.array([[("k", 1)]], pa.map_(pa.string(), pa.int8())), '{"k":1}'),
    (pa.array([[1]], pa.list_(pa.timestamp("ns"))), '["1970-01-01 00:00:00.000000001"]'),
    (pa.array([[Decimal("0.10000000000000000001")]]), "[0.10000000000000000001]"),
]


def test_no_type_loses_its_value(source):
    table = pa.table({f"v{number}": values for number, (values, _) in enumerate(KEPT)})
    source.load(table)
    assert list(source.live(", ".join(table.column_names))) == [tuple(kept for _, kept in KEPT)]
    assert "unchanged" in source.load(table.slice(0, 0), table)


@pytest.mark.skipif(not hasattr(time, "tzset"), reason="the zone cannot be changed here")
def test_times_do_not_depend_on_the_machine_s_zone(source):
    instant = NOON.replace(tzinfo=timezone(timedelta(hours=2)))
    try:
        for zone in ("Asia/Tokyo", "America/Denver", "UTC"):
            with pytest.MonkeyPatch.context() as patch:
                patch.setenv("TZ", zone)
                time.tzset()
                source.load(pa.table({"instant": [instant], "zoneless": [NOON]}))
    finally:
        time.tzset()
    assert source.lake.rows("select instant, zoneless from d_bronze.t") == [
        (NOON.replace(hour=10, tzinfo=UTC), NOON)
    ]


def test_a_listed_column_that_goes_stops_that_table_alone(source):
    source.tables("t,db,t,Lot ID", "u,db,u,", "v,feed,u,lot", header="table,connection,object,keys")
    source.lake.seed(
        "d",
        columns="table,column,source_column\nt,kg,Weight\nt,sku,body.items[0].sku\nt,net,\n",
        rules="table,column,rule,argument\nt,net,expression,kg - 1\n",
    )
    source.shows([{"a": 1}], object="u")
    source.load([{"lot_id": 1, "Weight": 2, "body": {}}])
    source.shows([{"a": 2}], object="u")
    output = source.load([{"lot_id": 1, "Weights": 3, "body": {}}], expect=1)
    assert (
        'd.t: The source has no column "Weight", which the seeds name. If "Weight" is now "Weights"' in output
    )
    assert source.live("weight") == Counter([(2,)])
    assert source.live("a", "u") == Counter([(2,)])
    assert "1 failed, 2 loaded" in output
