"""Cuts a script into statements. Strings, comments and BEGIN ... END blocks stay whole."""

from collections.abc import Iterator
from typing import ClassVar

from sqlglot.dialects import Databricks, DuckDB
from sqlglot.errors import TokenError
from sqlglot.tokens import Tokenizer, TokenType

from lakemill.databricks.migrate.placeholders import PLACEHOLDER
from lakemill.databricks.migrate.scripts import Script
from lakemill.databricks.migrate.statements import Statement
from lakemill.errors import UsageError
from lakemill.warehouse.traits import Traits

# Inside a block, these words come straight before a statement.
BEFORE_STATEMENT = {";", ":", "BEGIN", "ATOMIC", "THEN", "ELSE", "DO", "LOOP", "REPEAT"}
OTHER_ENDS = {"IF", "WHILE", "LOOP", "REPEAT", "FOR", "CASE"}


class _DuckTokens(DuckDB.Tokenizer):
    COMMANDS: ClassVar[set[TokenType]] = set()


class _DatabricksTokens(Databricks.Tokenizer):
    COMMANDS: ClassVar[set[TokenType]] = set()
    HEREDOC_STRINGS = ["$"]  # noqa: RUF012
    HEREDOC_TAG_IS_IDENTIFIER = True
    HEREDOC_STRING_ALTERNATIVE = TokenType.PARAMETER
    SINGLE_TOKENS = {**Databricks.Tokenizer.SINGLE_TOKENS, "$": TokenType.HEREDOC_STRING}  # noqa: RUF012


TOKENIZERS: dict[str, type[Tokenizer]] = {"duckdb": _DuckTokens, "databricks": _DatabricksTokens}


def split(script: Script, traits: Traits) -> list[Statement]:
    return list(_Splitter(script, traits).statements())


class _Splitter:
    def __init__(self, script: Script, traits: Traits) -> None:
        self.script, self.runner_commits = script, traits.has_transactions
        # Placeholders are filled in later, so a value can never end a statement.
        masked = PLACEHOLDER.sub(lambda found: "_" * len(found[0]), script.text)
        tokenizer = TOKENIZERS[traits.dialect](dialect=traits.dialect)
        try:
            self.tokens = tokenizer.tokenize(masked)
        except TokenError as error:
            line = tokenizer.tokens[-1].line if tokenizer.tokens else 1
            raise UsageError(
                f"{script.file}:{line}: a quote or comment that opens here or just after is never closed."
            ) from error
        # The source text keeps its quotes, so the string 'end' is never taken for the word.
        self.words = [masked[token.start : token.end + 1].upper() for token in self.tokens] + [";", ";"]

    def statements(self) -> Iterator[Statement]:
        start = number = 0
        while start < len(self.tokens):
            if self.words[start] == ";":
                start += 1
                continue
            end, parts = self._transaction(start) if self._opens_transaction(start) else self._single(start)
            number += 1
            opening = " ".join(self.words[start : min(end, start + 8)]) + " "
            yield Statement(number, self.tokens[start].line, self._text(start, end), parts, opening)
            start = end

    def _text(self, start: int, end: int) -> str:
        return self.script.text[self.tokens[start].start : self.tokens[end - 1].end + 1]

    def _fault(self, at: int, message: str) -> UsageError:
        return UsageError(f"{self.script.file}:{self.tokens[at].line}: {message}")

    def _opens_transaction(self, at: int) -> bool:
        return self.words[at] in ("BEGIN", "START") and self.words[at + 1] in (";", "TRANSACTION", "WORK")

    def _transaction(self, start: int) -> tuple[int, tuple[str, ...]]:
        """BEGIN; ... COMMIT succeeds or fails as one, so it is resumed as one."""
        parts, at = [], start
        while at < len(self.tokens):
            end = self.words.index(";", at)
            if self.words[at] in ("ROLLBACK", "ABORT"):
                raise self._fault(at, "this undoes the script's own work. End the transaction with COMMIT.")
            if end > at:
                parts.append(self._text(at, end))
            if self.words[at] in ("COMMIT", "END"):
                # On DuckDB the runner opens the transaction, to commit the ledger's row with it.
                return end, tuple(parts[1:-1] if self.runner_commits else parts)
            at = end + 1
        raise self._fault(start, "this transaction is never committed. Add COMMIT.")

    def _single(self, start: int) -> tuple[int, tuple[str, ...]]:
        end = self.words.index(";", start)
        block = self._block_start(start, end)
        if block is None:
            return end, (self._text(start, end),)
        close = self._block_end(block)
        end = self.words.index(";", close)
        if self.runner_commits and block == start:
            # DuckDB has no blocks. It takes the whole body as one request, in the runner's transaction.
            body = block + 1 + (self.words[block + 1] == "ATOMIC")
            return end, (self._text(body, close),) if body < close else ()
        return end, (self._text(start, end),)

    def _block_start(self, start: int, end: int) -> int | None:
        words = self.words[start:end]
        if words[0] == "BEGIN":
            return start
        is_routine = words[0] == "CREATE" and "PROCEDURE" in words[:4]
        if words[1:3] == [":", "BEGIN"] or (is_routine and "BEGIN" in words):
            return start + words.index("BEGIN")
        return None

    def _block_end(self, begin: int) -> int:
        """A block's END starts a statement, which tells it from the END of a CASE or a column so named."""
        depth, in_handler = 1, False
        for at in range(begin + 1, len(self.tokens)):
            word, before = self.words[at], self.words[at - 1]
            if word == "BEGIN" and (before in BEFORE_STATEMENT or in_handler):
                depth, in_handler = depth + 1, False
            elif word == "END" and before in (";", "BEGIN", "ATOMIC"):
                depth -= self.words[at + 1] not in OTHER_ENDS
                if depth == 0:
                    return at
            elif word in ("HANDLER", ";"):
                in_handler = word == "HANDLER" and before in ("EXIT", "CONTINUE")
        raise self._fault(begin, "this BEGIN has no END. End each statement inside it with a semicolon.")
