"""Which names of a query are catalogs."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lakemill.databricks.assets.definition import Definition
from lakemill.databricks.assets.rewrite import rewrite
from lakemill.errors import LakemillError

# `@` is the catalog. Every `dev` must stay.
QUERIES = [
    "select 'dev.gold.t', \"dev.gold.t\" /* dev.gold.t */ from @.gold.t -- dev.gold.t",
    "select dev.a, dev.b.c, dev.b.c.d from @.gold.t as dev",
    "with dev as (select * from @ . gold . t) select * from dev join dev_2.gold.t join x.dev.dev",
    "select @.gold.t.c, @.gold.t.*, @.gold.f(1) from @.gold.t, @.gold.rows(2)",
    "select 'é😀'\r\nfrom @.gold.t where c in (select c from @.gold.u where d = :dev)",
    "select * from identifier('@.gold.t'), identifier('@.gold.' || :name)",
    "use catalog @",
    "select measure(total) from @.gold.t group by all qualify row_number() over (order by 1) = 1",
]


def rewritten(sql, catalog="prod"):
    body = {"datasets": [{"name": "d", "queryLines": [sql]}]}
    return rewrite(Definition.of("dashboard", "t", "", body), "dev", {"dev": catalog}, ())


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(
    st.lists(st.sampled_from(QUERIES), min_size=1, max_size=3),
    st.sampled_from(["p", "production", "eu-prod"]),
)
def test_only_catalogs_change(queries, catalog):
    sql = "\n;".join(queries)
    lines = rewritten(sql.replace("@", "dev"), catalog).definition.body["datasets"][0]["queryLines"]
    assert "".join(lines) == sql.replace("@", f"`{catalog}`" if "-" in catalog else catalog)


def test_what_it_reads_is_listed_without_its_own_ctes():
    result = rewritten("with c as (from gold.a) select dev.gold.f(1) from c, b, samples.x.y, other.x.y")
    assert result.tables == {
        ("prod", "gold", "a"),
        ("prod", "default", "b"),
        ("samples", "x", "y"),
        ("other", "x", "y"),
    }
    assert result.functions == {("prod", "gold", "f")}
    assert [note.split()[0] for note in result.notes] == ["other.x.y"]


def test_sql_that_does_not_parse_is_refused_only_if_it_may_name_the_catalog():
    with pytest.raises(LakemillError, match="cannot be parsed"):
        rewritten("select ((( from dev.gold.t")
    assert "cannot be parsed" in rewritten("select ((( from gold.t").notes[0]
