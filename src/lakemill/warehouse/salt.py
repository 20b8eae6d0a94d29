"""The secret salt of the `hash` rule, kept where the engine can read it and dbt never sees it."""

import hashlib
import hmac
import secrets
import uuid

from lakemill.errors import UsageError
from lakemill.warehouse import ops
from lakemill.warehouse.base import Secret, Warehouse

SCHEMA, TABLE = ops.PRIVATE, "hash_key"
SHORTEST = 16
BLOCK_BYTES = 64


def keep_salt(warehouse: Warehouse, salt: str | None) -> None:
    """Store the configured salt. Until there is one, the local warehouse gets a random one."""
    if not salt and not warehouse.traits.is_embedded:
        return
    if salt and len(salt) < SHORTEST:
        raise UsageError(
            f"The secret lakemill.hash_salt is too short. Give it {SHORTEST} or more random characters."
        )
    table = warehouse.table(SCHEMA, TABLE)
    stored = warehouse.rows_if_there(SCHEMA, TABLE, f"select * from {table}")
    inner, outer = _pads(salt or secrets.token_hex(32))
    if stored and (not salt or hmac.compare_digest(stored[0]["inner_pad"], inner)):
        return
    if stored and not stored[0]["is_generated"]:
        raise UsageError(
            "The secret lakemill.hash_salt is not the one that this warehouse has used, so hashes would no "
            f"longer match those given out. Put the old one back. To change it on purpose, drop the table "
            f"{SCHEMA}.{TABLE}: every table that hashes is then rebuilt."
        )
    with warehouse.transaction():
        ops.ensure(warehouse, TABLE)
        if stored:
            warehouse.execute(f"delete from {table}")
        row = (uuid.uuid4().hex, not salt, Secret(inner), Secret(outer))
        warehouse.insert(SCHEMA, TABLE, [dict(zip(ops.TABLES[TABLE].columns, row, strict=True))])


def _pads(salt: str) -> tuple[str, str]:
    """The two blocks that HMAC derives from its key, so that SQL needs only SHA-256."""
    key = salt.encode()
    key = (hashlib.sha256(key).digest() if len(key) > BLOCK_BYTES else key).ljust(BLOCK_BYTES, b"\0")
    return bytes(byte ^ 0x36 for byte in key).hex(), bytes(byte ^ 0x5C for byte in key).hex()
