"""The two seeds, and where each of their cells goes in an agent's configuration."""

from lakemill.seeds.layout import SeedFile

SITES = SeedFile(
    "sites",
    ("site", "endpoint", "security", "fingerprint", "sink", "destination", "broker", "active", "options"),
    ("site", "endpoint"),
    ("server", "silent_after", "description"),
)
TAGS = SeedFile(
    "tags",
    ("site", "tag", "node", "unit", "description"),
    ("tag", "node"),
    ("server", "sampling_ms", "deadband", "active"),
)

SERVER_CELLS = {
    "server": "name",
    "endpoint": "endpoint",
    "security": "security",
    "fingerprint": "fingerprint",
}
SERVER_OPTIONS = (
    "mode",
    "trusted",
    "certificate",
    "private_key",
    "username",
    "plain_password",
    "publish_ms",
    "queue_size",
)
SITE_CELLS = ("sink", "destination", "broker", "silent_after")
SITE_OPTIONS = {
    "data": ("data",),
    "spool_mb": ("spool_mb",),
    "reserve_mb": ("reserve_mb",),
    "heartbeat_seconds": ("heartbeat_seconds",),
    "listen": ("listen",),
    "queue": ("broker", "queue"),
    "queue_mb": ("broker", "max_mb"),
    "zerobus": ("sink", "endpoint"),
    "workspace": ("sink", "workspace"),
    "flush_seconds": ("sink", "flush_seconds"),
    "timeout_seconds": ("sink", "timeout_seconds"),
}
SITE_SETTINGS = SITE_OPTIONS | {"site": ("site",), "sink": ("sink", "kind"), "broker": ("broker", "url")}
DESTINATIONS = {"folder": ("sink", "path"), "zerobus": ("sink", "table")}
NUMBERS = ("_ms", "_mb", "_seconds", "_size", "deadband")
"""How the names of settings that hold a number end."""
