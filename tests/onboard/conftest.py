import pytest

from lakemill.seeds import editing


@pytest.fixture
def seed_rows(lake):
    """`seed_rows("rules", "column rule")` gives those cells of each row of the domain `d`."""

    def read(seed, headers, **wanted):
        rows = editing.read_rows(lake.project, seed, "d")
        rows = [row for row in rows if all(row[header] == cell for header, cell in wanted.items())]
        return [tuple(row[header] for header in headers.split()) for row in rows]

    return read
