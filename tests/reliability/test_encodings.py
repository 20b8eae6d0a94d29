"""Short texts, which give a detector the least to go on."""

import pytest

from lakemill.seeds.toml_file import read_toml
from lakemill_sources.text import best_reading
from tests.reliability.fuzzing import assert_none, texts

SYMBOLS = (*"±µ°€é§×½ü£–“ñ", "m", " ", "=", "'", "5")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_each_encoding_reads_back(encoding):
    def is_misread(text):
        content = text.encode(encoding)
        is_also_utf_8 = encoding == "cp1252" and content.decode(errors="ignore").encode() == content
        return not is_also_utf_8 and str(best_reading(content)) != text

    assert_none(
        filter(is_misread, (f"a,b\n{text}" for text in texts("encodings", SYMBOLS, 400) if is_western(text)))
    )


def is_western(text):
    return set(text) <= set(SYMBOLS)


def test_migrations_and_settings_keep_their_symbols(lake):
    lake.write("migrations/placeholders.toml", 'a="±µ"')
    lake.write("migrations/V1__a.sql", "create table t as select '±µ' a, '${a}' b")
    assert read_toml(lake.project, "migrations/placeholders.toml") == {"a": "±µ"}
    lake.cli("migrate")
    assert lake.rows("from t") == [("±µ", "±µ")]
