"""SQL cells, each with the answer that both engines must give."""

from lakemill.databricks.conformance import SPELLINGS
from lakemill.databricks.conformance.cases import value_of
from lakemill.seeds.plans.shapes import storable
from lakemill.seeds.sql.cells import compile_cell
from lakemill.warehouse import WarehouseError

TYPES = {"t": "text", "nt": "text", "n": "integer", "z": "integer", "m": "decimal(10,2)", "x": "double"}
TYPES |= {"w": "decimal(38,10)", "b": "boolean", "d": "date", "ts": "timestamp", "tz": "timestamptz"}
ROW = ["Straße 12", None, "7", "0", "-2.50", "1.005", "1.0000000001", "true", "2026-01-31"]
ROW += ["2026-03-01 23:30:15.5", "2026-03-01 23:30:00Z"]
# Each cell is worked out on the first row, and each summary over all three.
MORE = [["b", None, "1", "0", "1.25", "2", "1", "false", *ROW[8:]], [None, None, "2", "0", *[None] * 7]]

CELLS = {
    "numbers": {
        "n / 2": "3.5",
        "m / 4": "-0.625",
        "-n // 2": "-3",
        "-n % 4": "-3",
        "m % 2": "-0.5",
        "n / z": None,
        "n % z": None,
        "1 / 3 * 3": "1",
        "n - (2 - 1) - -1": "7",
        "2000000000 * 2 + year(d) * 10000000": "24260000000",
        "m * m * 1.5": "9.375",
        "w * w": "1.00000000020000000001",
        "w + m": "-1.4999999999",
        "coalesce(w, n)": "1.0000000001",
        "999999999999.99 * 999999.9999": "999999999899990000.000001",
        "round(x, 2)": "1.01",
        "round(m)": "-3",
        "round(n * 15, -1)": "110",
        "floor(m) + ceil(m)": "-5",
        "floor(x * 1e20) > 1e19": "true",
        "abs(m) * sign(m)": "-2.5",
        "sqrt(m)": None,
        "ln(z)": None,
        "power(n, 2) + log10(100)": "51",
        "greatest(n, m, null)": "7",
        "nullif(n, 7.0)": None,
    },
    "casts": {
        "cast(m as integer)": "-3",
        "cast(2.5e0 as int)": "3",
        "cast(x as decimal(5,2))": "1.01",
        "try_cast('6.5' as integer)": None,
        "try_cast(' 12 ' as integer)": "12",
        "try_cast('1_000' as double)": None,
        "try_cast('1e3' as decimal(6,1))": "1000",
        "try_cast('2026-4-3' as date)": None,
        "try_cast('on' as boolean)": None,
        "try_cast(n * 1000 as decimal(3,0))": None,
        "cast(b as integer) + 1": "2",
        "cast(ts as date)": "2026-03-01",
        "n || '/' || m || '/' || d || '/' || ts || '/' || b": "7/-2.50/2026-01-31/2026-03-01 23:30:15.5/true",
        "cast(0.5 as decimal(1,1))::text": "0.5",
    },
    "text": {
        "upper(t)": "STRASSE 12",
        "lower('İSTANBUL ΟΔΟΣ')": "istanbul οδοσ",
        "concat(t, nt, n)": "Straße 127",
        "concat_ws('-', nt, 'a', n)": "a-7",
        "t || nt": None,
        "trim('\xa0 a\t ')": "a\t",
        "trim(leading 'x' from 'xxax') || rtrim('axx', 'x')": "axa",
        "substring(t, 0, 3) || substr(t, -2) || substring(t from 2 for 2)": "St12tr",
        "substring(t, 3, -1)": "",
        "left(t, -3) || right(t, -7) || left(t, 1)": "Straße12S",
        "lpad(n, 3, '0') || rpad(t, 2, ' ')": "007St",
        "length(t) + instr(t, 'ß') + position('x' in t)": "14",
        "split_part(t, ' ', -1) || split_part(t, ' ', 5)": "12",
        "replace(t, 'ß', 'it''s \\')": "Strait's \\e 12",
        "'a\\b' like 'a\\%' and t not ilike 'x%' and 'a%' like 'a!%' escape '!'": "true",
        "starts_with(t, 'St') and ends_with(t, '2') and contains(t, 'ß')": "true",
        "regexp_matches(t, '\\d+$') and not regexp_full_match(t, '\\w+ 12') and t rlike 'S'": "true",
        "regexp_extract(t, '(\\d)(\\d)', 2) || regexp_extract(t, '\\d+')": "212",
        "regexp_replace(t, '(\\d)', '<\\1$>', 'g')": "Straße <1$><2$>",
        "md5('a') || left(sha256('a'), 4)": "0cc175b9c0f1b6a831c399e269772661ca97",
        "'{{ x }} ${y} %s'": "{{ x }} ${y} %s",
    },
    "times": {
        "d + 1": "2026-02-01",
        "d + interval 1 month": "2026-02-28 00:00:00",
        "ts - interval '90 minutes'": "2026-03-01 22:00:15.5",
        "ts + interval (n) day": "2026-03-08 23:30:15.5",
        "add_months(d, 1)": "2026-02-28",
        "cast(ts as date) - d": "29",
        "ts - d > interval 29 day": "true",
        "date_diff('month', d, ts) * 100 + datediff(hour, tz, ts + interval 30 minute)": "201",
        "datediff(ts, d)": "29",
        "date_trunc('week', d)": "2026-01-26 00:00:00",
        "date_trunc('hour', tz) = '2026-03-02 00:00+01:00'": "true",
        "dayofweek(ts) * 10 + isodow(ts)": "7",
        "extract(second from ts) + week(d) + date_part('doy', d) + hour(d)": "51",
        "epoch(ts) - epoch(tz)": "15.5",
        "strftime(ts, '%d.%m.%Y at %H:%M, %a %b') || monthname(d)": "01.03.2026 at 23:30, Sun MarJanuary",
        "d between '2026-01-01' and ts and ts > tz": "true",
        "make_date(2026, 2, n) = last_day(d) + 7 and make_date(2026, 2, 30) is null": "true",
    },
    "logic": {
        "case n when 7 then m else 1 end": "-2.5",
        "case when nt = 'a' then 'x' when not b or n in (1, 7.0) then 'y' end": "y",
        "if(nt is null, d, ts)": "2026-01-31 00:00:00",
        "nt is distinct from t and (nt = 'a') is not true and nt <=> null": "true",
        "not n between 1 and 3 and n not in (1, 2)": "true",
    },
    "summaries": {
        "count(*) * 100 + count(distinct z) * 10 + count(t) filter (where n < 7)": "311",
        "sum(m) + sum(n)": "8.75",
        "avg(m)": "-0.625",
        "median(m)": "-0.625",
        "quantile_cont(n, 0.25)": "1.5",
        "arg_max(t, -n) || min_by(t, case when t is null then 0 else n end)": "bb",
        "count_if(b) + count_if(n > 9)": "1",
        "bool_or(b) and not bool_and(b)": "true",
        "string_agg(n, '+' order by m desc) || string_agg(distinct z, ',')": "1+7+20",
        "sum(sum(n)) over (order by max(m) rows between 1 preceding and current row)": "10",
        "lag(max(n), 1, 0.5) over (order by min(m)) + rank() over (order by max(d) desc)": "1.5",
        "last_value(max(n) ignore nulls) over (order by min(m))": "7",
    },
}


def differences(engine, cells):
    compiled = {cell: storable(compile_cell(cell, TYPES)) for cell in cells}
    is_summary = any(value.aggregates for value in compiled.values())
    rows = " union all ".join(_row(engine, row) for row in [ROW, *MORE * is_summary])
    text, found = engine.sql_type("text"), []
    for cell, value in compiled.items():
        result = f"select {value.sql[engine.traits.dialect]} as result from ({rows}) as given"
        try:
            [row] = engine.rows(
                f"select cast(result as {text}) as shown, typeof(result) as type from ({result}) as r"
            )
        except WarehouseError as error:
            found.append(f"{cell}: {str(error)[:200]}")
            continue
        if value_of(row["shown"], value.type) != value_of(cells[cell], value.type):
            found.append(f"{cell} gave {row['shown']!r}")
        if SPELLINGS.get(row["type"].lower(), row["type"].lower()) != engine.sql_type(value.type):
            found.append(f"{cell} is {row['type']}, not {value.type}")
    return found


def _row(engine, row):
    cells = ("null" if cell is None else engine.literal(cell) for cell in row)
    typed = zip(cells, TYPES.items(), strict=True)
    return "select " + ", ".join(
        f"cast({cell} as {engine.sql_type(type_)}) as {name}" for cell, (name, type_) in typed
    )
