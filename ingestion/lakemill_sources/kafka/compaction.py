"""Whether compaction may have removed tombstones before they were read."""

import logging
from dataclasses import dataclass
from typing import Any

from lakemill_sources.standalone import import_extra

SHORTEST_PAUSE = 60
"""Transactions leave holes among offsets too, so after less than this the topic's settings are not asked."""
_DEFAULT_RETENTION = 86_400


@dataclass(frozen=True)
class Risk:
    note: str
    is_mendable: bool = False
    """The topic holds every key that was not deleted, so reading it whole finds the deletes."""


def risk_of_lost_deletes(
    settings: dict[str, Any], topic: str, pause: float, timeout: float, log: logging.Logger
) -> Risk | None:
    """For a read that met holes among the offsets, `pause` seconds after the last that reached the end."""
    if pause < SHORTEST_PAUSE:
        return None
    sdk, admin = import_extra("confluent_kafka", "kafka"), import_extra("confluent_kafka.admin", "kafka")
    try:
        with admin.AdminClient(settings, logger=log) as client:
            asked = client.describe_configs([admin.ConfigResource("topic", topic)], request_timeout=timeout)
            (entries,) = (answer.result() for answer in asked.values())
    except sdk.KafkaException as error:
        if pause < _DEFAULT_RETENTION:
            return None
        return Risk(
            "If the topic is compacted, deletes may have been missed, since it was not read for over a day."
            f" Its settings could not be read ({error.args[0].str()}). Grant DescribeConfigs on it."
        )
    found = {name: entry.value for name, entry in entries.items()}
    policy = {word.strip() for word in (found.get("cleanup.policy") or "").lower().split(",")}
    retention = int(found.get("delete.retention.ms") or _DEFAULT_RETENTION * 1000) / 1000
    if "compact" not in policy or pause < retention:
        return None
    cause = "The topic is compacted, and was not read for longer than its delete.retention.ms"
    if "delete" in policy:
        return Risk(
            f"{cause}, so deletes may have been missed. Retention removes live keys from it too, so they"
            " cannot be found. Read it more often, or raise that setting."
        )
    return Risk(f"{cause}, so it is read again to find deletes.", is_mendable=True)
