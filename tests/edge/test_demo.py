"""The demo from an empty project to gold, and the recipe that learns from it."""

import os
import re
import subprocess
import sys

import pytest

from lakemill.plants.live import operations
from tests.support.lake import REPOSITORY, Lake

BATCHES = 150


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    lake = Lake.create(tmp_path_factory.mktemp("demo") / "project")
    lake.write("seeds/connections.csv", "Connection,Kind,Location,Owner\nmine,files,data,me\n")
    lake.cli("sites", "demo")
    lake.shell("lakemill-edge", "demo", "--seconds=4", "--port=0")
    lake.views = operations(lake.project)
    lake.cli("run", "--select", "plant")
    return lake


def test_both_sites_are_live(demo):
    assert [(view.site, view.state) for view in demo.views] == [("north", "live"), ("south", "live")]
    assert all(tag.time for view in demo.views for tag in view.tags)


def test_readings_reach_silver_once_and_gold_has_each_batch(demo):
    landed = f"from '{demo.root}/plant_data/*/*/*.parquet'"
    assert demo.rows("select id from plant_silver.readings order by 1") == demo.rows(
        f"select distinct id {landed} order by 1"
    )
    summary = "count(distinct batch), count(*), min(loss_percent) > 0, max(loss_percent) < 15"
    assert demo.rows(f"select {summary} from plant_gold.batches") == [(2 * BATCHES, 2 * BATCHES, True, True)]
    assert demo.rows("select sum(readings)::int from plant_gold.hourly") == demo.rows(
        f"select count(distinct id) {landed} where kind = 'reading' and quality = 'good' and value >= 0"
    )


def test_adding_the_demo_again_keeps_what_is_there(demo):
    assert "written" not in demo.cli("sites", "demo").output
    assert (
        (demo.root / "seeds/connections.csv")
        .read_text()
        .startswith("Connection,Kind,Location,Owner\nmine,files,data,me\n")
    )


def test_the_demo_does_not_take_over_a_name(lake):
    lake.write("seeds/connections.csv", "connection,kind,location\nplant,files,elsewhere\n")
    assert 'the demo needs the name "plant"' in lake.cli("sites", "demo", expect=2).output
    assert not (lake.root / "seeds/plant").exists()


def test_the_recipe_beats_the_baseline_and_logs_a_model_that_loads(demo):
    page = (REPOSITORY / "docs/seed-loss.md").read_text(encoding="utf-8")
    (script,) = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    checks = """
scores = mlflow.last_active_run().data.metrics
assert scores["mae"] < scores["baseline_mae"] / 2, scores
loaded = mlflow.sklearn.load_model(logged.model_uri)
assert (loaded.predict(later[features]) == model.predict(later[features])).all()
"""
    # The tests have mlflow-skinny, which lacks the database store.
    store = {"MLFLOW_TRACKING_URI": (demo.root / "mlruns").as_uri(), "MLFLOW_ALLOW_FILE_STORE": "true"}
    environment = os.environ | store | {"MLFLOW_DISABLE_TELEMETRY": "true"}
    done = subprocess.run(
        [sys.executable, "-c", script + checks],
        cwd=demo.root,
        env=environment,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    print(done.stdout)
