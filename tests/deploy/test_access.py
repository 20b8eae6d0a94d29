"""Grants, tags, masks and row filters. After each statement and request, nothing protected may be seen."""

from dataclasses import replace

import pytest

from lakemill.databricks.deploy import guarded
from lakemill.seeds import read_seeds

HEADER = "object,column,kind,principals,value\n"
ACCESS = """\
hr.silver,,grant,analysts|payroll,
hr.gold,,grant,analysts,
hr.silver,tag:pii,mask,payroll,it's hidden
hr.silver.people,salary,mask,payroll,
hr.silver.people,,row_filter,analysts,region = 'north'
hr.silver.people,,row_filter,payroll,
hr.gold,,tag,,certified|steward=ana
"""
COLUMNS = "table,column,tags\npeople,email,pii\n"
MARTS = "mart,kind,name,expression,options\nroster,from,p,people,materialized=view\nroster,column,,p.email,\n"
PEOPLE = (
    "select * from (values (1, 'a@x', 10, 'north'), (2, 'b@x', 20, 'south')) as t (id, email, salary, region)"
)


@pytest.fixture
def hr(lake):
    lake.write("seeds/connections.csv", "connection,kind,location\ndrop,files,/Volumes/a/b/c\n")
    lake.seed(
        "hr",
        tables="table,connection,object\npeople,drop,p.csv\nsites,drop,s.csv\n",
        columns=COLUMNS,
        marts=MARTS,
    )
    lake.write("seeds/access.csv", HEADER + ACCESS)
    lake.write("deploy.toml", 'run_as = "deployer@example.com"')
    lake.cli("sync")
    return lake


@pytest.fixture
def catalog(workspace):
    catalog = workspace.catalogs["prod"]
    catalog.watched = True

    def nothing_is_exposed():
        readable = any(catalog.may_read("analysts", name) for name in ("hr_silver.people", "hr_gold.roster"))
        if catalog.watched and readable and catalog.columns("hr_silver.people"):
            seen = str(catalog.read("hr_silver.people", "ana@example.com", ["analysts"]).to_pylist())
            assert "@x" not in seen and "south" not in seen, seen

    catalog.after_statement = nothing_is_exposed
    return catalog


def build(lake, catalog, people=PEOPLE):
    """The statements with which a build replaces tables, inside what `run` and the jobs wrap it in."""
    project = replace(lake.project, target="prod")
    with guarded(project, read_seeds(project), ["hr"]) as report:
        catalog.run(f"create or replace table hr_silver.people as {people}")
        catalog.run("create or replace table hr_silver.sites as select 1 as id")
        catalog.run("create or replace view hr_gold.roster as select * from hr_silver.people")
    return report


def deploy(lake, *arguments):
    return lake.cli("deploy", "--target", "prod", *arguments).output


def test_from_the_first_build_through_rebuilds_nothing_is_ever_exposed(hr, workspace, catalog):
    assert "hr_silver.people is withheld from its readers: it is not built yet" in deploy(hr)
    for _ in range(2):
        assert build(hr, catalog).notes == []
        assert all(
            catalog.may_read("analysts", t) for t in ("hr_silver.people", "hr_silver.sites", "hr_gold.roster")
        )
        assert catalog.tags["hr_silver.people.email"] == {"pii": ""}
    assert catalog.tags["hr_gold"] == {"certified": "", "steward": "ana"}
    as_analyst = catalog.read("hr_silver.people", "ana@example.com", ["analysts"]).to_pylist()
    assert as_analyst == [{"id": 1, "email": "it's hidden", "salary": None, "region": "north"}]
    for user, groups in (("bo@example.com", ["payroll"]), ("Deployer@example.com", [])):
        assert catalog.read("hr_silver.people", user, groups)["salary"].to_pylist() == [10, 20]
    assert catalog.read("hr_silver.people", "eve@example.com").num_rows == 0
    assert "up to date" in deploy(hr)

    # The rebuild brings a masked column that is new.
    hr.seed("hr", columns=COLUMNS + "people,home_email,pii\n")
    hr.cli("sync")
    assert "names home_email, which it does not have yet" in deploy(hr)
    build(hr, catalog, f"select *, email as home_email from ({PEOPLE}) as p")
    assert catalog.may_read("analysts", "hr_silver.people") and catalog.may_read("analysts", "hr_gold.roster")


def test_protecting_a_granted_schema_later_and_taking_rows_away(hr, workspace, catalog):
    catalog.watched = False
    hr.write(
        "seeds/access.csv", HEADER + "hr.silver,,grant,analysts|interns,\nhr.gold,,tag,,steward=bo|old\n"
    )
    deploy(hr)
    build(hr, catalog)
    assert ("analysts", "SELECT") in catalog.grants["hr_silver"]
    catalog.grants["hr_silver"].add(("auditors", "SELECT"))

    hr.write("seeds/access.csv", HEADER + ACCESS)
    workspace.writes.clear()
    assert "would mask hr_silver.people.email" in deploy(hr, "--dry-run")
    assert workspace.writes == [] and catalog.masks == {}
    assert "auditors has SELECT on all of prod.hr_silver" in deploy(hr)
    assert {who for who, privilege in catalog.grants["hr_silver"] if privilege == "SELECT"} == {"auditors"}
    assert not catalog.may_read("interns", "hr_silver.sites")
    assert catalog.tags["hr_gold"] == {"certified": "", "steward": "ana"}

    catalog.watched = True
    hr.write("seeds/access.csv", HEADER)
    hr.cli("deploy", "access", "--target", "prod")
    assert len(catalog.masks) == 2
    deploy(hr)
    assert (catalog.masks, catalog.filters) == ({}, {})
    assert catalog.grants["hr_silver"] == {("auditors", "SELECT")}


def test_only_the_exempt_identity_may_build(hr, workspace, catalog):
    workspace.user = "ana@example.com"
    output = hr.cli("deploy", "build", "--target", "prod", expect=2).output
    assert "Only deployer@example.com may build prod" in output
    hr.write("deploy.toml", "")
    assert "Name it as run_as" in hr.cli("deploy", "--target", "prod", expect=2).output


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("hr.bronze,,grant,analysts,", "hr.bronze.people, which holds in the clear"),
        ("hr.silver.peple,,grant,analysts,", 'Did you mean "people"?'),
        ("hq.silver,,grant,analysts,", 'no domain named "hq"'),
        ("hr.silver.people,*_name,mask,payroll,", "name one column of one table"),
        ("hr.silver,tag:secret,mask,payroll,", "no column there has the tag:secret"),
        ("hr.silver.people,email,mask,analysts,", "also masks people.email"),
        ("hr.gold.roster,email,mask,payroll,", "roster is a view"),
        ("hr.silver.sites,,row_filter,analysts,1 = 1; drop table x", "holds a semicolon"),
        ("hr.silver,,grant,analysts,selct", 'Did you mean "select"?'),
    ],
)
def test_check_reports_mistakes(hr, row, message):
    hr.write("seeds/access.csv", f"{HEADER}{ACCESS}{row}\n")
    output = hr.cli("check", expect=2).output
    assert output.startswith("seeds/access.csv:9: ") and message in output


def test_a_mart_that_copies_protected_data_must_be_protected_or_declared_open(hr):
    hr.seed("hr", marts=MARTS + "copied,from,r,roster,\ncopied,column,contact,lower(r.email),\n")
    output = hr.cli("check", expect=2).output
    assert (
        "hr.gold.copied, which copies the masked contact" in output and "copies rows of a filtered" in output
    )
    protected = "hr.gold.copied,contact,mask,payroll,\nhr.gold.copied,,row_filter,payroll,\n"
    for rows in (protected, "hr.gold.copied,,open,,\n"):
        hr.write("seeds/access.csv", HEADER + ACCESS + rows)
        hr.cli("check")
