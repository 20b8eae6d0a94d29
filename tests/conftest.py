import os

import pytest

from lakemill.ui.cli import NO_TELEMETRY
from tests.support.lake import Lake

os.environ.update(NO_TELEMETRY)


@pytest.fixture
def lake(tmp_path):
    """An empty project in a scratch folder."""
    return Lake.create(tmp_path / "project")
