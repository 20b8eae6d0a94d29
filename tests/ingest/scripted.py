"""A kind of connection that gives exactly the batches and the `Reading` that a test asks for."""

import sys
import types
from collections import Counter

import dlt
import pyarrow as pa

from lakemill import kinds
from lakemill.warehouse import connect
from lakemill_sources.records import to_arrow


class Script:
    def __init__(self, lake):
        self.lake = lake
        self.reads = {}
        self.requests = []

    def tables(self, *rows, header="table,connection,object"):
        self.lake.seed("d", tables="\n".join([header, *rows]) + "\n")

    def shows(self, *batches, object="t", **reading):
        """A batch is an Arrow table, a list of records, an error to raise, or a function of the `Reading`."""
        self.reads[object] = batches, reading

    def load(self, *batches, flags=(), expect=0, **reading):
        self.shows(*batches, **reading)
        return self.lake.cli("ingest", *flags, expect=expect).output

    def open(self, request):
        self.requests.append(request)
        batches, reading = self.reads[request.feed.object]

        def rows():
            for name, value in {"whole": request.feed.load == "full", **reading}.items():
                setattr(request.reading, name, value)
            for batch in batches:
                if callable(batch):
                    batch = batch(request.reading)
                if isinstance(batch, BaseException):
                    raise batch
                if batch is not None:
                    yield batch if isinstance(batch, pa.Table) else to_arrow(batch)

        return dlt.resource(rows, name="scripted")

    def live(self, columns, table="t"):
        return Counter(self.lake.rows(live_rows(columns, f"d_bronze.{table}")))

    def records(self, tables):
        """Each table's live rows, with all their columns."""
        with connect(self.lake.project) as warehouse:
            return {table: warehouse.rows(live_rows("*", f"d_bronze.{table}")) for table in tables}

    def log(self, columns, table="t"):
        """What the last load appended."""
        last = f"(select max(load) from ops.loads where table_name = '{table}')"
        return Counter(self.lake.rows(f"select _op, {columns} from d_bronze.{table} where _load = {last}"))


def live_rows(columns, table):
    return (
        f"select {columns} from {table} where _op <> 'retract'"
        f" and _row not in (select _row from {table} where _op = 'retract')"
    )


def scripted(lake, monkeypatch):
    """`db` can be read whole, and `feed` is a broker. The table d.t reads the object t of `db`."""
    script = Script(lake)
    options = dict.fromkeys(("sheet", "encoding", "missing"), "Any.")
    added = {
        "scripted": kinds.Kind(("full", "incremental", "cdc"), script.open, table_options=options),
        "broker": kinds.Kind(("incremental",), script.open, sparse=True),
    }
    for name, kind in added.items():
        monkeypatch.setitem(sys.modules, f"lakemill.kinds.{name}", types.SimpleNamespace(KIND=kind))
    modules = [*kinds.pkgutil.iter_modules(kinds.__path__), *(types.SimpleNamespace(name=n) for n in added)]
    monkeypatch.setattr(kinds, "pkgutil", types.SimpleNamespace(iter_modules=lambda path: modules))
    kinds.kind.cache_clear()
    lake.write(
        "seeds/connections.csv", "connection,kind,location\ndb,scripted,a\ndb2,scripted,b\nfeed,broker,c\n"
    )
    script.tables("t,db,t")
    return script
