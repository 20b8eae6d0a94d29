"""Where the next read of an API starts, given the values of the cursor field that this one saw."""

import re
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta, tzinfo
from decimal import Decimal
from typing import Any

from lakemill_sources.contract import SourceError

TIME_LOOKBACK = timedelta(hours=2)
NUMBER_LOOKBACK = 1000
_ISO = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d.*)?")
_DIGITS = re.compile(r"\d{1,40}(\.\d{1,40})?")
_UNSORTED = re.compile(r"\d{1,2}[/.-](\d{1,2}|[A-Za-z]{3})[/.-]\d{2,4}\b|[A-Za-z]{3},? \d|/Date\(")


@dataclass
class Cursor:
    """A mark is `[form, text]`. Its forms are `number`, `datetime`, `iso` (a time as text) and `text`."""

    path: str
    lookback: timedelta | int | None = None
    zone: tzinfo = UTC
    mark: list[str] | None = None
    is_found: bool = False
    """Some record had the field."""
    _started: datetime = field(default_factory=lambda: datetime.now(UTC))

    def see(self, record: dict[str, Any]) -> None:
        value: Any = record
        for name in [self.path] if self.path in record else self.path.split("."):
            if not isinstance(value, dict) or name not in value:
                return
            value = value[name]
        self.is_found = True
        if value in (None, ""):
            return
        mark = self._as_mark(value)
        if self.mark and mark[0] != self.mark[0]:
            raise self._unusable("are not all of one kind")
        # One row dated in the future must not hide every change until then.
        if (self.mark is None or self._rank(mark) > self._rank(self.mark)) and not self._is_future(mark):
            self.mark = mark

    def since(self) -> list[str] | None:
        """The mark less the look-back, for rows that were committed late, in the API's own form."""
        if self.mark is None or self.mark[0] == "text":
            return self.mark
        form, text = self.mark
        if form == "number":
            number = Decimal(text)
            start = number - self._steps(number)
            return [form, f"{max(start, Decimal(0)) if number >= 0 else start:f}"]
        if isinstance(self.lookback, int) and self.lookback:
            raise SourceError(f'"{self.path}" is a time. Give lookback as a duration, such as 6h.')
        span = TIME_LOOKBACK if self.lookback is None else self.lookback or timedelta()
        moment = datetime.fromisoformat(text)
        moment -= min(span, moment.replace(tzinfo=None) - datetime.min)
        if len(text) == len("2026-01-31"):
            return [form, moment.date().isoformat()]
        spelled = moment.isoformat(text[10], "seconds")
        return [form, spelled.replace("+00:00", "Z") if text.endswith("Z") else spelled]

    def _as_mark(self, value: Any) -> list[str]:
        if isinstance(value, datetime):
            return ["datetime", value.isoformat().replace("+00:00", "Z")]
        if isinstance(value, int | float | Decimal) and not isinstance(value, bool):
            return ["number", str(value)]
        if not isinstance(value, str) or _UNSORTED.match(value):
            raise self._unusable("do not sort by time")
        try:
            return ["iso" if _ISO.fullmatch(value) and datetime.fromisoformat(value) else "text", value]
        except ValueError:
            raise self._unusable("are not all valid times") from None

    def _rank(self, mark: list[str]) -> Any:
        form, text = mark
        if form == "text":
            return (0, Decimal(text)) if _DIGITS.fullmatch(text) else (1, text)
        if form == "number":
            return Decimal(text)
        moment = datetime.fromisoformat(text)
        return moment if moment.tzinfo else moment.replace(tzinfo=self.zone)

    def _is_future(self, mark: list[str]) -> bool:
        """Later than the start of the read: an earlier page may have changed since."""
        rank = self._rank(mark)
        return isinstance(rank, datetime) and rank > self._started

    def _steps(self, number: Decimal) -> int:
        if isinstance(self.lookback, int):
            return self.lookback
        # Seconds, milliseconds and so on since 1970. Taking a large id for one only reads more.
        for per_second in (1, 10**3, 10**6, 10**9):
            if 10**9 <= number / per_second < 5 * 10**9:
                span = TIME_LOOKBACK if self.lookback is None else self.lookback
                return int(span.total_seconds()) * per_second
        if self.lookback:
            raise SourceError(f'"{self.path}" is a number. Give lookback as a number, such as 5000.')
        return NUMBER_LOOKBACK

    def _unusable(self, why: str) -> SourceError:
        return SourceError(
            f'The values of "{self.path}" {why}, so it cannot be a cursor. Choose a time or a rising number,'
            " or set load to full."
        )
