"""An analyst's day with an installed lakemill: the example, `check`, `serve` and `erase`.

It needs no test library and no server, so it runs on Windows and under Wine as it is.
"""

import os
import re
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import httpx

LAKEMILL = [sys.executable, "-m", "lakemill"]
RULES = "seeds/laboratory/laboratory_rules.csv"
WET = "select count(*) as wet from laboratory_quarantine.germination_tests where _errors::text like '%max %'"


def call(project, *arguments, program=LAKEMILL, expect=0):
    done = subprocess.run([*program, *arguments], cwd=project, capture_output=True, stdin=subprocess.DEVNULL)
    output = (done.stdout + done.stderr).decode(errors="replace")
    assert done.returncode == expect, f"{' '.join(arguments)} ended with {done.returncode}:\n{output}"
    assert "Traceback" not in output, output
    return output


def count(project, sql):
    return int(re.findall(r"\d+", call(project, "query", sql))[0])


def example(project):
    call(project.parent, "init", project.name)
    summary = call(project, "run")
    line = next(line for line in summary.splitlines() if line.startswith("production.lots"))
    assert line.split()[3:6] == ["240", "233", "6"], summary
    call(project, "example", "--day", "2")
    call(project, "run")
    versions = "select count(*) from production_silver.varieties where variety_code = 'MZ-101'"
    assert count(project, versions) == 2


def checkout(project):
    """Git on Windows gives text files its own line ends, which must make no plan stale."""
    for folder in ("seeds", "models", "macros", "expectations"):
        for file in filter(Path.is_file, (project / folder).rglob("*")):
            file.write_bytes(file.read_bytes().replace(b"\r\n", b"\n").replace(b"\n", b"\r\n"))
    call(project, "sync", "--check")
    assert " built " not in call(project, "run", "--select", "laboratory")


def check(project):
    """A seed as Excel saves it: Windows-1252, with its line ends."""
    text = (project / RULES).read_text("utf-8-sig")
    edited = text.replace("max,14,,warn,,,,Wetter", "max,14,,quarantine,,,,Käfer! Wetter")
    (project / RULES).write_text(edited.replace(",max,14", ",mäx,14"), "cp1252", newline="\r\n")
    assert "laboratory_rules.csv:" in call(project, "check", expect=2)
    (project / RULES).write_text(edited, "cp1252", newline="\r\n")
    call(project, "check")
    call(project, "sync")
    before = count(project, WET)
    call(
        project, "build", "--select", "tag:domain_laboratory", program=[sys.executable, "-m", "dbt.cli.main"]
    )
    assert count(project, WET) > before


@contextmanager
def serving(project):
    command = [*LAKEMILL, "serve", "--port", "0"]
    with subprocess.Popen(command, cwd=project, stdout=subprocess.PIPE, stdin=subprocess.DEVNULL) as server:
        try:
            address = re.search(rb"http://[\d.:]+", server.stdout.readline())[0].decode()
            with httpx.Client(base_url=address, trust_env=False, timeout=600) as app:
                yield app
        finally:
            server.terminate()


def serve(project):
    before = count(project, WET)
    with serving(project) as app:
        read_pages(app)
        loosen_a_rule(app)
        read_pages(app)
    assert count(project, WET) < before


def read_pages(app):
    home = app.get("/").raise_for_status().text
    for address in re.findall(r'(?:src|href)="(/[^"#]*)"', home):
        answer = app.get(address, follow_redirects=True).raise_for_status()
        # Windows' registry often calls a script plain text, which a browser refuses to run.
        assert ".js" not in address or "javascript" in answer.headers["content-type"], address
    table = "/api/tables/laboratory/germination_tests"
    assert "P-0" in app.get(f"{table}/quarantine.csv").raise_for_status().text
    for address in ("/api/tables", "/api/runs", table, f"{table}/rows", f"{table}/quarantine"):
        assert app.get(address).raise_for_status().json()
    for mart in app.get("/api/marts").raise_for_status().json():
        assert app.get(f"/api/marts/{mart['domain']}/{mart['mart']}/rows").raise_for_status().json()["rows"]


def loosen_a_rule(app):
    where = {"domain": "laboratory", "table": "germination_tests"}
    read = app.get("/api/seeds/rules", params=where).raise_for_status().json()
    (rule,) = (row for row in read["rows"] if (row["column"], row["rule"]) == ("moisture_pct", "max"))
    rule["action"] = "warn"
    edit = {"seed": "rules", "domain": "laboratory", "tables": [where["table"]]}
    edit |= {"version": read["version"], "rows": read["rows"]}
    job = app.post("/api/save", json={"edits": [edit], "run": True}).raise_for_status().json()["run"]
    while not job["finished_at"]:
        time.sleep(1)
        job = app.get(f"/api/jobs/{job['id']}").raise_for_status().json()
    assert job["status"] == "succeeded", job


def erase(project):
    """With the app open, since Windows lets nobody replace a file that another has open."""

    def is_shown():
        rows = app.get("/api/tables/shipping/customers/rows").raise_for_status()
        return '"00103"' in rows.text

    call(project, "backup", str(project.parent / "backup"))
    with serving(project) as app:
        read_pages(app)
        assert is_shown()
        call(project, "erase", "shipping.customers", "--key", "customer_number=00103", "--cascade", "--yes")
        call(project, "run", "--select", "shipping", "--reload")
        read_pages(app)
        assert not is_shown()
    for table in ("bronze.customers", "silver.customers"):
        assert count(project, f"select count(*) from shipping_{table} as t where t::text like '%00103%'") == 0


def main():
    os.environ.pop("LAKEMILL_TARGET", None)
    with tempfile.TemporaryDirectory() as folder:
        project = Path(folder, "Jörg's lake")
        for step in (example, checkout, check, serve, erase):
            step(project)
            print(f"{step.__name__}: passed", flush=True)


if __name__ == "__main__":
    main()
