"""Great Expectations writes a column's name into a condition and parses it back, which a quote breaks."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from unittest import mock

import sqlalchemy as sa
from great_expectations.execution_engine import sqlalchemy_execution_engine as engine


@contextmanager
def taking_any_name() -> Iterator[None]:
    parse = engine.parse_condition_to_sqlalchemy

    def condition(text: str) -> Any:
        own = re.fullmatch(r'col\("(.*)"\)\.notnull\(\)', text, re.DOTALL)
        return sa.column(own[1]).is_not(None) if own else parse(text)

    with mock.patch.object(engine, "parse_condition_to_sqlalchemy", condition):
        yield
