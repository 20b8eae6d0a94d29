"""Nothing that is served shows what the access rules, or a saved mask, hide."""

import pytest

from tests.serve.shop import bearer, client, edit, ended
from tests.support.kept import Kept
from tests.support.lake import Lake

ACCESS = """object,column,kind,principals,value
hr.silver.people,tag:pii,mask,payroll,***
hr.silver.staff,,row_filter,north,region = 'north'
hr.silver.staff,,row_filter,payroll,
hr.gold.roster,,row_filter,north,region = 'north'
hr.gold.roster,,row_filter,payroll,
"""
RULES = """table,column,rule,argument
people,age,min,0
people,tail,expression,"substr(iban, 3)"
staff,age,min,0
"""
MARTS = """mart,kind,name,expression,options
accounts,from,p,people,publish=parquet
accounts,column,,p.id,
accounts,column,account,lower(p.iban),
roster,from,s,staff,publish=parquet
heads,from,s,staff,publish=parquet
heads,measure,n,count(*),
"""
PAGES = (
    *(
        f"tables/hr/{table}/{part}"
        for table in ("people", "staff")
        for part in ("rows", "quarantine", "quarantine.csv")
    ),
    *(f"tables/hr/{mart}/rows" for mart in ("accounts", "roster", "by_hand")),
    *(f"marts/hr/{mart}/rows?format={form}" for mart in ("accounts", "roster") for form in ("json", "csv")),
    "tables",
    "runs",
)


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    lake = Lake.create(tmp_path_factory.mktemp("protection") / "project")
    lake.write("seeds/connections.csv", "connection,kind,location\ndrop,files,drop\n")
    lake.write("drop/people.csv", "id,iban,age\n1,DE7001,30\n2,DE7002,-1\nDE7003,3,4,5,6\n")
    lake.write("drop/staff.csv", "id,region,age\n1,north,30\n2,south,40\n3,south,-1\n")
    lake.seed(
        "hr",
        tables="table,connection,object,keys,options\n"
        "people,drop,people.csv,id,columns=all\nstaff,drop,staff.csv,id,\n",
        columns="table,column,type,tags\npeople,iban,,pii\npeople,age,integer,\nstaff,age,integer,\n",
        rules=RULES,
        marts=MARTS,
    )
    lake.seed("shop", tables="table,connection,object\nlots,drop,staff.csv\n")
    lake.write("models/hr/hr__by_hand.sql", "select iban as copied from {{ ref('hr__people') }}")
    lake.cli("run", "--select", "hr")
    return Kept(lake)


@pytest.fixture
def hr(built):
    return built.afresh()


def leaks(api, headers=None, words=("e700", '"700', "south")):
    """The pages that show a hidden value."""
    answers = {page: api.get(f"/api/{page}", headers=headers) for page in PAGES}
    assert {answer.status_code for answer in answers.values()} <= {200, 403}, answers
    return {page for page, answer in answers.items() if any(word in answer.text.lower() for word in words)}


def test_access_rules_hold_on_every_page(hr):
    hr.write("seeds/access.csv", ACCESS)
    north, payroll = (bearer(hr, group, "admin", groups=[group]) for group in ("north", "payroll"))
    with client(hr, auth="token") as api:

        def get(page, who=north):
            return api.get(f"/api/{page}", headers=who)

        assert leaks(api, payroll) == set(PAGES[:-2])
        assert leaks(api, north) == leaks(api, bearer(hr, "nobody", "editor")) == set()
        assert get("tables/hr/people/rows").json()["rows"][0][:3] == ["1", "***", "30"]
        assert [row[1] for row in get("tables/hr/staff/rows").json()["rows"]] == ["north"]
        assert [row["region"] for row in get("marts/hr/roster/rows").json()["rows"]] == ["north"]
        assert get("marts/hr/accounts/rows").json()["rows"] == [{"id": "1", "account": None}]
        assert get("marts/hr/roster").json()["rows"] is None
        # A search or a filter would tell what a page does not.
        assert get("tables/hr/people/rows?search=7001").json()["total"] == 0
        assert get("tables/hr/people/quarantine?search=700").json()["total"] == 0
        assert get("marts/hr/accounts/rows?account=de7001").status_code == 403
        assert get("marts/hr/heads/rows").status_code == 403

        hr.write("seeds/access.csv", ACCESS + "hr.gold.heads,,open,,\nhr.gold.roster,,grant,payroll,\n")
        assert get("marts/hr/heads/rows").json()["rows"] == [{"n": 2}]
        assert [get("marts/hr/roster/rows", who).status_code for who in (north, payroll)] == [403, 200]
        hr.write("seeds/access.csv", ACCESS + "hr.silver.peple,iban,mask,payroll,\n")
        assert leaks(api, north) == set()


def test_an_edit_that_is_not_run_yet_shows_no_column_that_was_made_from_a_hidden_one(hr):
    hr.write("seeds/access.csv", ACCESS)
    with client(hr) as api:
        hr.seed("hr", rules=RULES.replace("iban", "id"), marts=MARTS.replace("p.iban", "p.id"))
        assert leaks(api) == set()
        assert api.get("/api/tables/hr/people/rows").json()["rows"][0][:4] == ["1", "***", "30", None]
        assert "until a run" in api.get("/api/marts/hr/accounts/rows").json()["message"]
        hr.cli("run", "--select", "hr")
        api.app.state.context.mirror.expire()
        assert api.get("/api/marts/hr/accounts/rows").json()["rows"] == [{"id": "1", "account": "1"}]


def test_an_editor_cannot_preview_or_edit_a_mask_away(hr):
    hr.write("seeds/access.csv", ACCESS)
    ana = bearer(hr, "ana", "editor")
    with client(hr, auth="token") as api:
        rules = edit(api, "rules", "people", domain="hr", headers=ana)
        rules["rows"].append({"table": "people", "column": "copy", "rule": "expression", "argument": "iban"})
        rules["rows"][0]["argument"] = "-5"
        job = ended(api, api.post("/api/preview", json={"edits": [rules]}, headers=ana).json(), headers=ana)
        assert job["result"]["effects"][0]["released"]["count"] == 1 and "E700" not in str(job), job

        columns = edit(api, "columns", "people", domain="hr", headers=ana)
        columns["rows"][0]["tags"], columns["rows"][1]["tags"] = "", "pii"
        assert "Only an admin" in api.post("/api/save", json={"edits": [columns]}, headers=ana).text


def test_a_saved_mask_hides_its_values_until_every_table_and_copy_has_it(hr):
    words = ("e700", '"700')
    with client(hr) as api:
        assert len(leaks(api, words=words)) == 7
        hr.cli("report")
        rules = edit(api, "rules", "people", domain="hr")
        rules["rows"] = [
            rules["rows"][0],
            {"table": "people", "column": "iban", "rule": "mask"},
            rules["rows"][1],
        ]
        assert api.post("/api/save", json={"edits": [rules]}).status_code == 200
        assert leaks(api, words=words) == set()
        assert not list(hr.root.glob("reports/*/*.html"))
        assert api.get("/api/tables/hr/people/rows").json()["rows"][0][:3] == ["1", "(hidden)", "30"]
        assert "E700" not in (hr.cli("report") and (hr.root / "reports/local/index.html").read_text("utf-8"))

        # A mistake in the seeds must not bring the values back.
        hr.seed("hr", marts=MARTS + "odd,from,,nowhere,\n")
        assert leaks(api, words=words) == set()
        hr.seed("hr", marts=MARTS)

        for selectors in (["hr.people"], ["hr.accounts", "hr.by_hand"]):
            hr.build(*selectors)
            api.app.state.context.mirror.expire()
            assert leaks(api, words=("e700",)) == set()
        hr.cli("run", "--select", "hr")
        api.app.state.context.mirror.expire()
        assert api.get("/api/marts/hr/accounts/rows").json()["rows"] == [{"id": "1", "account": "****"}]
        assert api.get("/api/tables/hr/by_hand/rows").json()["rows"] == [["****"]]

        hr.seed("hr", rules=RULES + "people,iban,hash,\n")
        assert api.get("/api/tables/hr/people/rows").json()["rows"][0][:3] == ["1", "(hidden)", "30"]


def test_roles_are_given_by_domain_and_outlast_a_new_token(hr):
    bearer(hr, "ana", "sh*=editor", groups=["north"])
    ana, bo = bearer(hr, "Ana"), bearer(hr, "bo", "reader", "shop=editor")
    assert hr.cli("serve", "users").output.splitlines()[1].split() == ["Ana", "sh*=editor", "north"]
    assert "not a role" in hr.cli("serve", "add-user", "cy", "--role", "hr=admin", expect=2).output
    with client(hr, auth="token") as api:
        assert [table["name"] for table in api.get("/api/tables", headers=ana).json()["tables"]] == ["lots"]
        for page in (*PAGES[:-2], "seeds/rules?domain=hr", "tables/hr/people", "marts/hr/roster"):
            assert api.get(f"/api/{page}", headers=ana).status_code == 403, page
        assert (
            api.get("/api/marts", headers=ana).json()
            == api.get("/api/runs", headers=ana).json()["history"]
            == []
        )

        rules = edit(api, "rules", domain="hr", headers=bo) | {"rows": []}
        for address, order in (
            ("save", {"edits": [rules]}),
            ("runs", {"select": ["shop,hr"]}),
            ("onboard", {"connection": "drop", "domain": "hr"}),
        ):
            assert api.post(f"/api/{address}", json=order, headers=bo).status_code == 403
        marts = edit(api, "marts", headers=ana) | {
            "rows": [{"mart": "m", "kind": "from", "expression": "hr.people"}]
        }
        assert "no role in the domain hr" in api.post("/api/save", json={"edits": [marts]}, headers=ana).text
        assert api.post("/api/save", json={"edits": [marts]}, headers=bo).status_code == 200
    with client(hr, auth="databricks", readers=("hr=*@hr.example",), editors=("shop=ana@*",)) as api:
        me = api.get("/api/me", headers={"x-forwarded-email": "ana@example.com"}).json()
        assert (me["domains"], me["roles"]) == (["shop"], {"shop": "editor"})
        assert api.get("/api/me", headers={"x-forwarded-email": "cy@example.com"}).status_code == 403
