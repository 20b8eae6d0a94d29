"""Two projects get the same random changes. One of them expires all that it may, and must not show it."""

import random

from tests.support.lake import Lake

KEYS, BEFORE, AFTER = range(25), 5, 3
SHAPES = {
    f"{load[0]}_{history}_{order}_{rule}": (load, history, "at" * (order == "at"), rule)
    for load, order in (("full", "no"), ("incremental", "at"))
    for history, rule in (("scd1", "references"), ("scd2", "unique"), ("scd2", "min"))
}
RULES = {"references": "owner,references,owners.id", "unique": "tag,unique,", "min": "qty,min,0"}


def open_project(root):
    lake = Lake.create(root)
    lake.write("seeds/connections.csv", "connection,kind,location,options\ndrop,files,../in,settle=0s\n")
    dated = [name for name, (_, history, order, _) in SHAPES.items() if history == "scd2" and order]
    lake.seed(
        "d",
        tables="table,connection,object,load,keys,order_by,history,options\n"
        "owners,drop,owners.csv,full,id,,,\nfacts,drop,facts.csv,full,,,,\n"
        + "".join(
            f"{name},drop,{load}/*.csv,{load},id,{order},{history},retention=0s; shrink=allow\n"
            for name, (load, history, order, _) in SHAPES.items()
        ),
        columns="table,column,type\nfacts,at,date\n"
        + "".join(f"{n},at,date\n{n},qty,integer\n" for n in SHAPES),
        rules="table,column,rule,argument\n" + "".join(f"{n},{RULES[s[3]]}\n" for n, s in SHAPES.items()),
        marts="mart,kind,name,expression,on,as_of\n"
        + "".join(
            f"m_{n},from,f,facts,,\nm_{n},join,t,{n},id,f.at\nm_{n},column,,f.id,,\nm_{n},column,,t.qty,,\n"
            for n in dated
        ),
    )
    return lake


def change(folder, dice, step):
    def rows(share):
        return "id,at,owner,tag,qty\n" + "".join(
            f"{key},2020-{step + 1:02}-{dice.randint(1, 28):02},{dice.choice([key % 5] * 6 + [*range(5)])},"
            f"{dice.choice([key] * 8 + [key + 100, key + 1])},{dice.choice([-1, *range(6)])}\n"
            for key in KEYS
            if key == 0 or dice.random() < share
        )

    files = {"full/all.csv": rows(0.85), f"incremental/{step}.csv": rows(0.7)}
    files["owners.csv"] = "id\n9\n" + "".join(
        f"{n}\n" for n in range(5) if step < BEFORE or dice.random() < 0.6
    )
    files["facts.csv"] = "id,at\n" + "".join(
        f"{k},2020-{m:02}-15\n" for k in KEYS for m in range(4, step + 5)
    )
    (folder / f"incremental/{step - 3}.csv").unlink(missing_ok=True)
    for earlier in (f"incremental/{step - back}.csv" for back in (1, 2) if step >= BEFORE):
        header, *lines = (folder / earlier).read_text().splitlines(keepends=True)
        files[earlier] = "".join([header, *lines[:1], *(line for line in lines[1:] if dice.random() < 0.6)])
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def answers(lake):
    found = {}
    for name, (_, history, order, _) in SHAPES.items():
        current = " where _is_current" * (history == "scd2")
        queries = [f"from d_silver.{name}{current}", f"from d_quarantine.{name}"]
        found[name] = [sorted(lake.rows(f'select id, "at", owner, tag, qty {q}')) for q in queries]
        if history == "scd2" and order:
            found[f"m_{name}"] = sorted(lake.rows(f"select id, qty from d_gold.m_{name}"), key=repr)
    return found


def test_no_later_answer_changes(tmp_path):
    dice = random.Random(2)
    kept, expired = lakes = [open_project(tmp_path / name) for name in ("kept", "expired")]
    for step in range(BEFORE + AFTER):
        if step == BEFORE:
            expired.cli("run")
            expired.cli("expire")
            for name in SHAPES:
                count = f"select count(*) from d_bronze.{name}"
                assert expired.rows(count) < kept.rows(count), name
        change(tmp_path / "in", dice, step)
        for lake in lakes:
            lake.cli("ingest", "--accept-shrink")
    for lake in lakes:
        lake.cli("run", "--accept-shrink")
    assert answers(expired) == answers(kept)
