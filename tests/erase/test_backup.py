import json
import shutil

import fsspec
import pytest

from tests.erase.clinic import KEY, SOURCES, call, receive, tables, traces
from tests.erase.dying import killer
from tests.support.lake import Lake

KEPT = "_(bronze|silver|quarantine|gold)$|^ops_private$|^side$"


def destroy(lake):
    for folder in ("warehouse", ".lakemill", "target", "logs", "published"):
        shutil.rmtree(lake.root / folder, ignore_errors=True)


def manifest_of(folder):
    (file,) = folder.glob("manifest-*")
    return json.loads(file.read_bytes())


@pytest.fixture
def small(lake):
    lake.write("seeds/connections.csv", "connection,kind,location,options\ndrop,files,in,settle=0s\n")
    lake.seed("d", tables="table,connection,object,load\nt,drop,*.csv,incremental\n")
    lake.write("in/1.csv", "id\n1\n")
    lake.cli("ingest")
    return lake


def test_an_empty_project_gets_every_table_back_and_goes_on_where_it_stopped(clinic, tmp_path):
    clinic.write(
        "migrations/V1__side.sql",
        """
        create schema side;
        create table side.big (n hugeint primary key);
        insert into side.big values (170141183460469231731687303715884105727);
        create view side.seen as select * from d_gold.seen;
        """,
    )
    clinic.cli("migrate")
    receive(clinic, "unread", call("p2", "not loaded yet"))
    url = f"memory://{tmp_path.name}/safe"
    clinic.cli("backup", url)
    before = tables(clinic.project.database)
    destroy(clinic)

    empty = Lake.create(tmp_path / "new")
    for name in SOURCES:
        (clinic.root / name).rename(empty.root / name)
    assert "seeds and models came from the backup" in empty.cli("restore", url).output
    fsspec.filesystem("memory").rm(url, recursive=True)
    restored = tables(empty.project.database)
    del restored["ops.backups"], before["ops.backups"]
    assert restored == {name: rows for name, rows in before.items() if name in restored}
    assert {"ops.loads", "ops.migrations", "side.big"} < restored.keys()
    empty.cli("sync")
    empty.build()
    assert tables(empty.project.database, KEPT).items() <= before.items()
    assert tables(empty.project.database).keys() == {*before, "ops.backups"}
    assert len(empty.rows("from side.seen")) == 3

    empty.write("in/doses/3.csv", "op,dose,visit,drug\n1,3,v2,tea\n")
    empty.cli("migrate")
    empty.cli("run")
    news = "select table_name, rows_added + rows_retracted from ops.loads where status = 'loaded'"
    assert empty.rows(f"{news} and run_id = (select max(run_id) from ops.runs) order by 1") == [
        *(("call_notes", 1), ("calls", 1), ("doses", 1))
    ]


def test_a_copy_that_an_erasure_could_not_reach_takes_the_list_of_a_later_backup(clinic, tmp_path):
    clinic.cli("backup", tmp_path / "safe")
    shutil.copytree(tmp_path / "safe", tmp_path / "tape")
    clinic.cli("erase", "d.people", "--key", f"id={KEY}", "--cascade", "--yes")
    wanted = tables(clinic.project.database, "_bronze$")
    for arguments in (("safe",), ("tape", "--erasures", tmp_path / "safe")):
        destroy(clinic)
        clinic.cli("restore", tmp_path / arguments[0], *arguments[1:], "--take-over")
        assert traces(clinic.root) == traces(tmp_path / arguments[0]) == []
        assert "Left out 3 erased rows" in clinic.cli("ingest").output
        assert tables(clinic.project.database, "_bronze$") == wanted
        assert " finished " in clinic.cli("erase", "--list").output


def test_only_new_loads_are_copied_and_a_killed_backup_leaves_the_last_one_whole(
    small, tmp_path, monkeypatch
):
    safe = tmp_path / "safe"
    monkeypatch.setenv("LAKEMILL__BACKUP__LOCATION", str(safe))
    small.cli("backup")
    (first,) = manifest_of(safe)["tables"][0]["parts"]
    written = (safe / "files" / first["file"]).stat().st_mtime_ns
    small.write("in/2.csv", "id,added\n2,x\n")
    small.cli("ingest")

    with killer(small.root) as kill:
        kill(["backup"], ["lakemill.governance.backup.location:Location", "commit", ""])
    other = Lake.create(tmp_path / "other")
    other.cli("restore")
    assert other.rows("select id from d_bronze.t") == [("1",)]

    small.cli("backup")
    parts = manifest_of(safe)["tables"][0]["parts"]
    assert [part["counts"][0] for part in parts] == [1, 1] and parts[0] == first
    assert (safe / "files" / first["file"]).stat().st_mtime_ns == written
    destroy(small)
    small.cli("restore")
    assert small.rows("select id, added from d_bronze.t order by 1") == [("1", None), ("2", "x")]


@pytest.mark.parametrize("damage", ["delete from d_bronze.t", "drop table d_bronze.t", "lost"])
def test_damage_is_never_copied_over_a_backup(small, tmp_path, damage):
    small.cli("backup", tmp_path / "safe")
    saved = manifest_of(tmp_path / "safe")
    destroy(small) if damage == "lost" else small.rows(damage)
    small.cli("ingest")
    assert "left as it is" in small.cli("backup", tmp_path / "safe", expect=1).output
    assert manifest_of(tmp_path / "safe") == saved


def test_a_restored_copy_leaves_the_backup_alone_until_it_takes_it_over(small, tmp_path):
    safe = tmp_path / "safe"
    small.cli("backup", safe)
    saved = manifest_of(safe)
    copy = Lake.create(tmp_path / "copy")
    assert "--take-over" in copy.cli("restore", safe).output
    assert "keeps the person" in copy.cli("erase", "d.t", "--key", "id=1", "--yes").output
    assert "was restored from" in copy.cli("backup", safe, expect=1).output
    copy.cli("backup", tmp_path / "its_own")
    assert manifest_of(safe) == saved
    small.cli("backup", safe)

    assert "has 0 rows" in copy.cli("backup", safe, "--take-over").output
    assert "belongs to another warehouse" in small.cli("backup", safe, expect=1).output
    assert "that this warehouse lacks" in small.cli("backup", safe, "--take-over", expect=1).output


def test_refusals_name_their_cause(small, tmp_path):
    safe = tmp_path / "safe"
    assert "Say where" in small.cli("backup", expect=2).output
    assert "lost with the warehouse" in small.cli("backup", "warehouse/copy", expect=2).output
    assert "hunter2" not in small.cli("backup", "memory://me:hunter2@safe", expect=2).output
    assert "no backup at" in small.cli("restore", safe, expect=1).output
    small.cli("backup", safe)
    assert "is not empty" in small.cli("restore", safe, expect=1).output
    small.cli("backup", safe, "--forget")
    assert "Known: none" in small.cli("backup", safe, "--forget", expect=2).output

    destroy(small)
    manifest = manifest_of(safe)
    (safe / "files" / manifest["tables"][0]["parts"][0]["file"]).write_bytes(b"rot")
    assert "is damaged" in small.cli("restore", safe, expect=1).output
    assert not small.project.database.exists()
    next(safe.glob("manifest-*")).write_text(json.dumps(manifest | {"format": 99}))
    assert "Upgrade lakemill" in small.cli("restore", safe, expect=1).output
