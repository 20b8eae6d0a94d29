"""A translated query must give, on both engines, what the original gives on Spark without ANSI mode."""

from datetime import date, datetime
from decimal import Decimal

import pytest
from sqlglot import exp

from lakemill.authoring.importing.queries import SAME_ON_BOTH, Catalogue, function_name, parse
from lakemill.authoring.importing.schema import Field
from tests.support.spark import jvm_spark

TYPES = {
    "id": "integer",
    "n": "integer",
    "x": "double",
    "word": "text",
    "digits": "text",
    "stamp": "text",
    "ts": "timestamptz",
}
ROWS = """
    (1, 7, 2.7, ' Peach ', '6.5', '2020-06-01 06:43:32', timestamp '2022-01-10 23:59:58'),
    (2, 0, -2.5, 'é{x', '12', '2020-02-29 00:00:00', timestamp '2021-12-31 00:00:00'),
    (3, -7, 0.125, '', 'none', 'never', timestamp '2024-02-29 12:30:00'),
    (4, null, null, null, null, null, null)
"""
ROW_BY_ROW = """
id / n; id % n; n % 2; n div 2; x / n; n / 2; digits * 2; digits > 6.2; ts > '2022-01-01'; ts > stamp
cast(x as int); cast(digits as int); cast(digits as double); cast(n as string); cast(stamp as date)
cast(stamp as timestamp); cast(ts as date); cast(ts as long); cast(x as decimal(5,2)); cast(n > 0 as int)
floor(x); ceil(x); floor(n / 10); round(x); round(x, 2); abs(x); greatest(n, 1); least(n, id); nullif(n, 0)
coalesce(n, -1); nvl(word, 'none'); if(n > 0, 'up', 'down')
case when n > 0 and x > 0 or id = 3 then 1 else 0 end; concat(word, '!'); word || digits
concat_ws('-', word, digits); length(word); lower(word); upper(word); trim(word); replace(word, 'a', 'b')
substring(word, 2, 3); word like '%a%'; word rlike '^.P'; "it's\\\\n"; n <=> null; year(ts); month(ts)
day(ts); hour(ts); minute(ts); second(ts); hour(stamp); year(stamp); dayofweek(ts); quarter(ts)
to_date(stamp); to_date(ts); to_date(stamp, 'yyyy-MM-dd HH:mm:ss'); to_timestamp(stamp)
to_timestamp(stamp, 'yyyy-MM-dd HH:mm:ss'); unix_timestamp(ts)
to_unix_timestamp(stamp, 'yyyy-MM-dd HH:mm:ss')
from_unixtime(unix_timestamp(stamp, 'yyyy-MM-dd HH:mm:ss'), 'yyyy-MM-dd HH:mm:00')
date_format(ts, 'yyyy/MM'); date_add(ts, 2); datediff(ts, '2022-01-01'); date_trunc('month', ts)
ts + interval 1 day; row_number() over (order by n); rank() over (order by n desc)
dense_rank() over (order by x); lag(n) over (order by id); lead(n) over (order by id)
sum(n) over (order by x)
"""
TOTALS = """
count(*); count(distinct n); count_if(n > 0); sum(n); sum(digits); avg(n); min(word); max(ts)
percentile_approx(x, 0.001); percentile_approx(x, 0.5); percentile_approx(id, 0.5)
percentile_approx(x, 0.999)
"""


def plain(value):
    if isinstance(value, datetime):
        return value.timestamp()
    if isinstance(value, Decimal | float):
        return round(float(value), 9)
    return value.isoformat() if isinstance(value, date) else value


def by_expression(expressions, rows):
    return {text: [plain(row[place]) for row in rows] for place, text in enumerate(expressions)}


def split(listed):
    return [text.strip() for text in listed.replace("\n", ";").split(";") if text.strip()]


@pytest.fixture(scope="module")
def spark(tmp_path_factory):
    with jvm_spark(tmp_path_factory.mktemp("spark")) as warehouse:
        session = warehouse.session
        session.conf.set("spark.sql.session.timeZone", "UTC")
        casts = ", ".join(
            f"cast({name} as {warehouse.sql_type(type_)}) as {name}" for name, type_ in TYPES.items()
        )
        session.sql(f"create temp view t as select {casts} from values {ROWS} as v({', '.join(TYPES)})")
        yield session


@pytest.mark.parametrize(
    ("listed", "ending"), [(ROW_BY_ROW, "order by id"), (TOTALS, "")], ids=["rows", "totals"]
)
def test_both_engines_give_what_spark_gave(spark, listed, ending):
    expressions = split(listed)
    sql = (
        f"select {', '.join(f'{text} as c{place}' for place, text in enumerate(expressions))} from t {ending}"
    )
    catalogue = Catalogue()
    catalogue.add("t", [Field(name, name, type_) for name, type_ in TYPES.items()])
    query = catalogue.bind("result", parse(sql))
    catalogue.database.execute(f"set timezone = 'UTC'; insert into t values {ROWS}")
    spark.conf.set("spark.sql.ansi.enabled", "false")
    wanted = by_expression(expressions, spark.sql(sql).collect())
    spark.conf.set("spark.sql.ansi.enabled", "true")
    assert by_expression(expressions, catalogue.database.sql(query.duckdb.sql("duckdb")).fetchall()) == wanted
    assert by_expression(expressions, spark.sql(query.databricks.sql("databricks")).collect()) == wanted


def test_the_functions_that_go_without_a_note_are_those_compared():
    tree = parse(f"select {', '.join(split(ROW_BY_ROW + TOTALS))} from t")
    assert set(map(function_name, tree.find_all(exp.Func))) == SAME_ON_BOTH
