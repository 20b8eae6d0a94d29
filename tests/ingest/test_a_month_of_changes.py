"""Sources, files and seeds change at random, and silver and gold agree with a model that knows no lakemill.

`LAKEMILL_TEST_HISTORY=5:30` plays the seed 5 for 30 days. Each kind of event comes once before any recurs.
"""

import itertools
import os
import random
import shutil
import sqlite3
from collections import Counter, defaultdict
from contextlib import closing

from lakemill.warehouse import connect

SEED, DAYS = map(int, os.environ.get("LAKEMILL_TEST_HISTORY", "1:3").split(":"))
# This customer and their first orders always stay, so that no table loses every row unless it is meant to.
REGULAR = 1


class History:
    """Each key's versions, from what the source showed whenever it was read."""

    def __init__(self):
        self.versions, self.current, self.expirable = defaultdict(list), {}, {}

    def see(self, rows):
        for key, row in rows.items():
            if self.current.get(key) != row:
                self.versions[key].append(row)
        self.current = dict(rows)

    def forget(self, key):
        self.versions.pop(key, None)
        self.current.pop(key, None)

    def expire(self):
        self.expirable = {key: len(versions) for key, versions in self.versions.items()}

    def check(self, rows):
        """`rows` are (key, is current, *values), oldest first."""
        assert {key: tuple(row) for key, is_current, *row in rows if is_current} == self.current
        found = defaultdict(list)
        for key, _, *row in rows:
            found[key].append(tuple(row))
        for key in {*found, *self.versions}:
            old, versions = self.expirable.get(key, 0), self.versions[key]
            later, left = versions[old:], iter(versions[:old])
            kept = found[key][: len(found[key]) - len(later)]
            assert kept + later == found[key] and all(row in left for row in kept), (
                key,
                versions,
                found[key],
            )
        self.versions, self.expirable = found, {}


class World:
    def __init__(self, lake, chance):
        self.lake, self.chance, self.numbers = lake, chance, itertools.count(1000)
        self.database, self.day = "erp.db", 1
        self.domain, self.names = "shop", {name: name for name in ("customers", "accounts", "orders")}
        self.loaded_as = {}
        self.fields = {name: [name] for name in ("id", "name", "status", "qty")}
        self.where, self.least, self.is_upper, self.has_region = "", 1, False, False
        self.last_read, self.flags, self.folder = (self.database, ""), [], lake.root / "in"
        self.customers, self.accounts, self.erased = History(), History(), {}
        self.files, self.delivered, self.touched = {}, {}, set()
        self.sql("create table c (id integer, name text, tier text)")
        self.sql("create table a (number integer, status text, day date)")
        for id_ in range(1, 9):
            self.sql("insert into c values (?, ?, 'gold')", id_, self.name())
            self.sql("insert into a values (?, 'open', '2026-01-01')", id_)
        self.put("first.csv", 0, [(n, REGULAR, 9) for n in range(3)])
        self.write_seeds()

    def sql(self, statement, *values):
        with closing(sqlite3.connect(self.lake.root / self.database, isolation_level=None)) as database:
            return database.execute(statement, values).fetchall()

    def name(self):
        return f"person{next(self.numbers)}"

    def field(self, column):
        return self.fields[column][-1]

    def someone(self):
        return self.chance.randint(REGULAR + 1, 10 + 2 * len(self.erased))

    def write_seeds(self):
        customers, accounts, orders = self.names.values()
        former = {
            table: ".".join(old)
            if (old := self.loaded_as.get(table)) not in (None, (self.domain, name))
            else ""
            for table, name in self.names.items()
        }
        source = {name: f"{names[-1]},{'|'.join(names[:-1])}" for name, names in self.fields.items()}
        where = self.where and f"{self.field('id')} <> {self.where}"
        self.lake.write(
            "seeds/connections.csv",
            f"connection,kind,location\nerp,sql,{self.database}\ndrop,files,{self.folder.name}\n",
        )
        self.lake.seed(
            self.domain,
            tables=f"""
                table,connection,object,load,keys,cursor,where,history,options,formerly
                {customers},erp,c,full,{self.field("id")},,{where},scd2,retention=1s,{former["customers"]}
                {accounts},erp,a,incremental,number,day,,scd2,missing=keep; retention=1s,{former["accounts"]}
                {orders},drop,**/*.csv,incremental,,,,,retention=1s,{former["orders"]}
            """,
            columns=f"""
                table,column,type,source_column,formerly
                {customers},id,integer,{source["id"]}
                {customers},name,,{source["name"]}
                {accounts},status,,{source["status"]}
                {orders},customer,integer,,
                {orders},qty,integer,{source["qty"]}
            """,
            rules=f"""
                table,column,rule,argument,active
                {customers},name,upper,,{self.is_upper}
                {customers},region,not_null,,{self.has_region}
                {orders},qty,min,{self.least},
                {orders},customer,references,{customers}.id,
            """,
            marts=f"""
                mart,kind,name,expression,on
                sales,from,o,{orders},
                sales,join,c,{customers},c.id = o.customer
                sales,column,tier,c.tier,
                sales,measure,qty,sum(o.qty),
            """,
        )

    # Rows, which change every day.

    def change_rows(self):
        chance, id_, status = self.chance, self.field("id"), self.field("status")
        self.day += chance.random() < 0.3
        for key in {self.someone() for _ in range(3)}:
            [(name,)] = self.sql(f"select max({self.field('name')}) from c where {id_} = ?", key)
            self.sql(f"delete from c where {id_} = ?", key)
            if chance.random() < 0.75:
                name = chance.choice([name or self.name(), self.name()])
                row = [key, name, chance.choice(["gold", "iron"]), *["south"] * self.has_region]
                self.sql(f"insert into c values ({', '.join('?' * len(row))})", *row)
        for key in chance.sample(range(1, 6), 3):
            self.sql("delete from a where number = ?", key)
            if chance.random() < 0.8:
                row = key, chance.choice(["blocked", "released"]), f"2026-01-{min(self.day, 28):02}"
                self.sql(f"insert into a (number, {status}, day) values (?, ?, ?)", *row)
        for _ in range(3):
            self.change_a_file()

    def change_a_file(self):
        chance = self.chance
        name, other = chance.sample(["export.csv", "b.csv", "done/export.csv", "done/old.csv"], 2)
        rows = [(next(self.numbers), self.someone(), chance.randint(1, 4)) for _ in range(2)]
        action = chance.choice(["move", "clear", "edit"])
        if name not in self.files:
            # A file that is cleared and replaced between two runs cannot be told from one that is corrected.
            if name not in self.touched:
                self.put(name, next(self.numbers), rows)
        elif name in self.touched:
            return
        elif action == "edit":
            self.put(name, self.files[name][0], [*self.files[name][1][1:], *rows])
        elif action == "clear":
            del self.files[name]
            (self.folder / name).unlink()
            self.touched.add(name)
        elif other not in {*self.files, *self.touched}:
            self.files[other] = self.files.pop(name)
            (self.folder / other).parent.mkdir(exist_ok=True)
            (self.folder / name).rename(self.folder / other)
            self.touched.add(other)

    def put(self, name, delivery, rows):
        self.files[name] = delivery, rows
        lines = [("number", "customer", self.field("qty")), *rows]
        self.lake.write(
            f"{self.folder.name}/{name}", "".join(",".join(map(str, line)) + "\n" for line in lines)
        )
        self.touched.add(name)

    # Events before a run.

    def add_a_column(self):
        if not self.has_region:
            self.sql("alter table c add column region text not null default 'north'")
            self.has_region = True

    def rename_a_column(self):
        column = self.chance.choice(list(self.fields))
        old, new = self.field(column), f"{column}_{next(self.numbers)}"
        if column != "qty":
            self.write_seeds()
            self.sql(f"alter table {'a' if column == 'status' else 'c'} rename column {old} to {new}")
        self.fields[column].append(new)
        if column in ("name", "status"):
            output = self.load("ingest", stopped="accounts" if column == "status" else "customers")
            assert f"source_column to {new} and formerly to {column}" in output

    def rename_a_table(self):
        table = self.chance.choice(list(self.names))
        self.names[table] = f"{table}_{next(self.numbers)}"

    def rename_the_domain(self):
        for folder in ("seeds", "models", "expectations"):
            shutil.rmtree(self.lake.root / folder / self.domain, ignore_errors=True)
        self.domain = f"shop{next(self.numbers)}"

    def edit_rules(self):
        self.least, self.is_upper = self.chance.randint(1, 3), not self.is_upper

    def edit_the_filter(self):
        self.where = "" if self.where else self.someone()

    def move_the_sources(self):
        number = next(self.numbers)
        self.database = (self.lake.root / self.database).rename(self.lake.root / f"erp{number}.db").name
        # What was corrected in the same night as it moved would pass for a new file.
        if not any(self.delivered.get(self.files[name][0]) for name in self.touched & self.files.keys()):
            self.folder = self.folder.rename(self.lake.root / f"in{number}")

    def reload(self):
        self.flags = ["--reload"]

    def catch_the_source_empty(self):
        self.write_seeds()
        self.sql("create table aside as select * from c")
        self.sql("delete from c")
        assert " to 0, so nothing" in self.load("ingest", stopped="customers")
        self.sql("insert into c select * from aside")
        self.sql("drop table aside")

    # Events after a run.

    def expire(self):
        self.lake.cli("expire")
        self.customers.expire()
        self.accounts.expire()

    def erase(self):
        keys = [key for key, rows in self.customers.versions.items() if rows and key != REGULAR]
        if not keys:
            return
        key = self.chance.choice(keys)
        names = [name for name, *_ in self.customers.versions[key]]
        # Retention may have left only a deleted key's versions to go, so the value may be absent by now.
        table = f"{self.domain}.{self.names['customers']}"
        self.lake.cli("erase", table, "--key", f"id={key}", "--cascade", "--absent", "--yes")
        self.erased[key] = names
        self.customers.forget(key)

    def lose_and_restore(self):
        safe = self.lake.root.parent / f"{self.lake.root.name}_backup"
        self.lake.cli("backup", safe)
        if self.chance.random() < 0.3:
            self.erase()
        for folder in ("warehouse", ".lakemill"):
            shutil.rmtree(self.lake.root / folder, ignore_errors=True)
        self.lake.cli("restore", safe, "--take-over")

    # Loading, and what must come of it.

    def shown(self):
        rows = {
            key: (name, tier, *(rest or [None])) for key, name, tier, *rest in self.sql("select * from c")
        }
        return {key: row for key, row in rows.items() if key != self.where and key not in self.erased}

    def load(self, command, *flags, stopped=""):
        """Unless it is accepted, a loss of keys after an edit must be held."""
        reads = self.database, self.where and (self.field("id"), self.where)
        is_edited = reads != self.last_read
        is_held = is_edited and self.customers.current.keys() - self.shown().keys() and not flags
        stops = {stopped, "customers" if is_held else ""} - {""}
        output = self.lake.cli(command, *flags, *self.flags, expect=int(bool(stops))).output
        if "customers" not in stops:
            self.customers.see(self.shown())
            self.last_read = reads
        if "accounts" not in stops:
            self.accounts.see(
                self.accounts.current | {key: (status,) for key, status, _ in self.sql("select * from a")}
            )
        self.delivered |= dict(self.files.values())
        self.touched, self.flags = set(), []
        self.loaded_as = {table: (self.domain, name) for table, name in self.names.items()}
        return self.load(command, "--accept-shrink") if is_held and not stopped else " ".join(output.split())

    def check(self):
        customers, accounts, orders = (f"{self.domain}_silver.{name}" for name in self.names.values())
        region = "region" if self.has_region else "null"
        rows = self.lake.rows(
            f"select id, _is_current, name, tier, {region} from {customers} order by _valid_from"
        )
        assert all(name.isupper() == self.is_upper for _, _, name, *_ in rows)
        self.customers.check(
            [(key, is_current, name.lower(), *rest) for key, is_current, name, *rest in rows]
        )
        self.accounts.check(
            self.lake.rows(f"select number, _is_current, status from {accounts} order by _valid_from")
        )

        current, sales = self.customers.current, Counter()
        good = [
            row
            for rows in self.delivered.values()
            for row in rows
            if row[1] in current and row[2] >= self.least
        ]
        assert sorted(self.lake.rows(f"select cast(number as int), customer, qty from {orders}")) == sorted(
            good
        )
        for _, customer, qty in good:
            sales[current[customer][1]] += qty
        assert dict(self.lake.rows(f"select tier, qty from {self.domain}_gold.sales")) == sales

        with connect(self.lake.project) as warehouse:
            for found in (
                warehouse.rows("select schema_name, table_name from duckdb_tables()") if self.erased else ()
            ):
                text = str(warehouse.rows(f"from {warehouse.table(*found.values())}")).lower()
                assert not [name for names in self.erased.values() for name in names if name in text], found


BEFORE = (
    *(World.add_a_column, World.rename_a_column, World.rename_a_column, World.rename_a_table),
    *(World.rename_the_domain, World.edit_rules, World.edit_the_filter, World.move_the_sources),
    *(World.reload, World.catch_the_source_empty),
)
AFTER = (World.expire, World.erase, World.lose_and_restore)


def shuffled(chance, events):
    while True:
        yield from chance.sample(events, len(events))


def test_silver_and_gold_agree_with_the_model(lake):
    chance = random.Random(SEED)
    world, before, after = World(lake, chance), shuffled(chance, BEFORE), shuffled(chance, AFTER)
    world.load("run")
    for day in range(DAYS):
        world.check()
        events = [next(after), World.change_rows, *itertools.islice(before, chance.randint(2, 4))]
        print(f"Day {day}:", ", ".join(event.__name__ for event in events))
        for event in events:
            event(world)
        world.write_seeds()
        world.load("run")
    world.check()
