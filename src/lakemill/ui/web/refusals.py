"""Failures that have an HTTP status of their own."""

from typing import Any

from lakemill.errors import UsageError


class Refusal(UsageError):
    def __init__(self, http_status: int, message: str, **details: Any) -> None:
        super().__init__(message)
        self.http_status, self.details = http_status, details
