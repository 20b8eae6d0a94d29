"""Many small tables in one project, so that one dbt build judges them all."""

import csv
import io
import textwrap

HEADERS = {
    "tables": "table,connection,object,load,keys,cursor,order_by,history,active,options,description",
    "columns": "table,column,source_column,type,format,tags,description,connection,formerly,exact",
    "rules": "table,column,rule,argument,value,action,limit,when",
    "marts": "mart,kind,name,expression,on,as_of,valid_from,valid_to,options,description,limit",
}


class Cases:
    """The domain `d` of a lake. Each table reads the files in `data/<table>/`."""

    def __init__(self, lake, connections="files,files,data,"):
        self.lake = lake
        self.rows = {name: [] for name in HEADERS}
        lake.write("seeds/connections.csv", f"connection,kind,location,options\n{connections}\n")

    def table(self, name, data, columns=(), rules=(), **cells):
        """A column is a dict of cells, or `name type`. A rule is a dict, or (column, rule, argument, ...)."""
        self.rows["tables"].append({"table": name, "connection": "files", "object": f"{name}/*", **cells})
        self.describe(name, columns, rules)
        if data is not None:
            self.file(name, data)

    def describe(self, name, columns=(), rules=()):
        for column in columns:
            cells = (
                dict(zip(("column", "type"), column.split(), strict=True))
                if isinstance(column, str)
                else column
            )
            self.rows["columns"].append({"table": name, **cells})
        for rule in rules:
            cells = (
                rule
                if isinstance(rule, dict)
                else dict(zip(HEADERS["rules"].split(",")[1:], rule, strict=False))
            )
            self.rows["rules"].append({"table": name, **cells})

    def mart(self, name, *rows):
        """A row is (kind, name, expression, on, as_of, ...)."""
        for row in rows:
            self.rows["marts"].append(dict(zip(HEADERS["marts"].split(","), (name, *row), strict=False)))

    def file(self, table, text, name="1.csv"):
        self.lake.write(f"data/{table}/{name}", textwrap.dedent(text).lstrip("\n").rstrip("\n") + "\n")

    def edit_rule(self, table, rule, /, **cells):
        next(row for row in self.rows["rules"] if (row["table"], row["rule"]) == (table, rule)).update(cells)

    def save(self):
        for name, rows in self.rows.items():
            text = io.StringIO()
            writer = csv.DictWriter(text, HEADERS[name].split(","))
            writer.writeheader()
            writer.writerows(rows)
            self.lake.write(f"seeds/d/d_{name}.csv", text.getvalue().encode())

    def run(self):
        """Save, sync, ingest and build. Gives a frozen copy of every table, and how each build went."""
        self.save()
        self.lake.cli("sync", expect=None)  # in the build, a mistake stops only its own table
        self.lake.cli("ingest")
        return Stage(self.lake, self.lake.build())


class Stage:
    def __init__(self, lake, built):
        self.built = {name.partition(".")[2]: found for name, found in built.items()}
        self.copy = type(lake)(lake.root.parent / f"stage{len(list(lake.root.parent.iterdir()))}")
        self.copy.write("warehouse/lakehouse.duckdb", lake.project.database.read_bytes())

    def rows(self, sql):
        return self.copy.rows(sql)

    def silver(self, table, columns, where="true"):
        return self.rows(f"select {columns} from d_silver.{table} where {where} order by all")

    def quarantine(self, table, columns):
        return self.rows(f"select {columns}, _errors from d_quarantine.{table} order by all")

    def gold(self, table, columns):
        return self.rows(f"select {columns} from d_gold.{table} order by all")

    def last_build(self, table, columns):
        return self.rows(
            f"select {columns} from ops.builds where table_name = '{table}' order by build desc"
        )[0]
