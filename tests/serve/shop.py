"""A small shop, and servers over it."""

import subprocess
import sys
import time
from contextlib import contextmanager

from fastapi.testclient import TestClient

from lakemill.ui.web.app import application
from lakemill.ui.web.settings import Settings

RULES = """
    table,column,rule,argument,Notes
    lots,kg,max,100,ask Ana
    *,name,trim,,
    growers,name,not_null,,
    lots,kg,min,0,
"""


def write_shop(lake):
    lake.write("seeds/connections.csv", "connection,kind,location\ndrop,files,drop\n")
    lake.write("drop/lots.csv", "id,kg,name\n1,50,Köln\n2,150,=1+1\n3,-1,<b>bold</b>\n")
    lake.write("drop/growers.csv", "id,name\n1,Ana\n")
    lake.seed(
        "shop",
        tables="table,connection,object,keys\nlots,drop,lots.csv,id\ngrowers,drop,growers.csv,id\n",
        columns="table,column,type\nlots,id,integer\nlots,kg,integer\n",
        rules=RULES,
        marts="mart,kind,name,expression,options\ntotal,from,,lots,publish=parquet\ntotal,measure,kg,sum(kg),\n",
    )
    return lake


@contextmanager
def client(lake, **settings):
    with TestClient(application(Settings(lake.project, **settings)), "http://localhost") as started:
        yield started


@contextmanager
def server(lake, *arguments, port=0, **options):
    """`lakemill serve` as a process of its own. Gives its address."""
    command = [sys.executable, "-m", "lakemill", "serve", "--port", str(port), *arguments]
    with subprocess.Popen(command, cwd=lake.root, stdout=subprocess.PIPE, text=True, **options) as process:
        try:
            yield next(word for word in process.stdout.readline().split() if word.startswith("http"))
        finally:
            process.terminate()


def bearer(lake, name, *roles, groups=()):
    """A new token, as headers."""
    given = [*(f"--role={role}" for role in roles), *(f"--group={group}" for group in groups)]
    return {"authorization": f"Bearer {lake.cli('serve', 'add-user', name, *given).output.strip()}"}


def edit(api, seed, *tables, domain="shop", **options):
    """A seed's rows as an edit that changes nothing yet."""
    read = api.get(f"/api/seeds/{seed}", params={"domain": domain, "table": tables}, **options).json()
    return {
        "seed": seed,
        "domain": domain,
        "tables": tables,
        "version": read["version"],
        "rows": read["rows"],
    }


def ended(api, job, **options):
    assert "id" in job, job
    while not job["finished_at"]:
        time.sleep(0.1)
        job = api.get(f"/api/jobs/{job['id']}", **options).json()
    return job
