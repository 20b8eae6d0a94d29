"""A project with many tables and a long past, written straight into `ops`."""

# ruff: noqa: E501 - the SQL reads best in long lines

from lakemill.warehouse import connect, ops


def invent_past(lake, domains, tables, runs, every=10):
    """Each table has work in one run of `every`. One in 20 has quarantined rows, and one in 97 is failing."""
    lake.write("seeds/connections.csv", "connection,kind,location\nerp,files,data\n")
    for d in range(domains):
        rows = "".join(f"table_{t},erp,t{t}.csv\n" for t in range(tables))
        marts = "".join(
            f"mart_{t},from,t,table_{t},\nmart_{t},join,u,table_{t + 1},t.id = u.id\n" for t in (0, 1)
        )
        marts += "mart_0,column,id,t.id,\nmart_1,column,id,t.id,\n"
        lake.seed(
            f"d{d}", tables=f"table,connection,object\n{rows}", marts=f"mart,kind,name,expression,on\n{marts}"
        )
    with connect(lake.project) as warehouse:
        ops.prepare(warehouse, [f"d{d}" for d in range(domains)])
        ops.ensure(warehouse, "runs", "validations")
        warehouse.execute(f"""
            create temp view past as
            select 'd' || (n // {tables}) as domain, 'table_' || (n % {tables}) as table_name, n, r,
                now() - to_minutes(40 * ({runs} - r)) as moment, r >= {runs - every} as is_last,
                case when n % 20 = 0 then 1 + cast(hash(n, r) % 9 as bigint) else 0 end as bad
            from range({domains * tables}) as t(n), range({runs}) as u(r) where (n + r) % {every} = 0;
            insert into ops.loads by name
            select domain, table_name, 'erp' as source, r as load, moment as loaded_at,
                'The file is gone.' as message,
                case when is_last and n % 97 = 1 then 'failed' else 'loaded' end as status from past;
            insert into ops.builds by name
            select domain, table_name, r as build, moment as built_at, 'built' as status, bad as quarantined,
                100 + hash(r, n) % 400 as rows_read, '{{}}' as state,
                '[{{"rule": "qty: min 0", "action": "quarantine", "violations": ' || bad || '}},'
                || '{{"rule": "code: not_null", "action": "quarantine", "violations": 0}}]' as rules from past;
            insert into ops.validations by name
            select domain, table_name, moment as validated_at, 'seeds' as suite, 'key' as rule, 'id' as column_name,
                'fail' as action, 'passed' as outcome from past;
            insert into ops.runs by name
            select 'run' || r as run_id, now() - to_minutes(40 * ({runs} - r)) as started_at, 'd0' as domains,
                started_at + to_minutes(9) as finished_at, 'succeeded' as status, 1000 * r as rows_read,
                500 as tables_built, 0 as tables_failed from range({runs}) as u(r)
        """)
        with warehouse.transaction():
            for n in range(0, domains * tables, 20):
                warehouse.execute(
                    f"create table d{n // tables}_quarantine.table_{n % tables} as select cast(-1 - r as text) as qty,"
                    f" 'a.csv' as _origin, r as _row, ['qty: min 0'] as _errors from range({1 + n % 77}) as t(r)"
                )
