"""The SQL of cells. Calls stay as they were typed, so that `functions.py` alone gives them a meaning."""

from typing import ClassVar

from sqlglot import parser, tokens
from sqlglot.dialects import Dialect
from sqlglot.tokens import TokenType

WITH_KEYWORDS = ("CAST", "TRY_CAST", "EXTRACT", "POSITION", "SUBSTRING", "TRIM")


class Cell(Dialect):
    NULL_ORDERING = "nulls_are_last"

    class Tokenizer(tokens.Tokenizer):
        IDENTIFIERS: ClassVar = ['"', "`"]
        KEYWORDS: ClassVar = {
            **tokens.Tokenizer.KEYWORDS,
            "//": TokenType.DIV,
            "<=>": TokenType.NULLSAFE_EQ,
        }

    class Parser(parser.Parser):
        FUNCTIONS: ClassVar = {}
        FUNCTION_PARSERS: ClassVar = {name: parser.Parser.FUNCTION_PARSERS[name] for name in WITH_KEYWORDS}
