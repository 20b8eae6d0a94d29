"""Who may use a promoted asset. The seed is the whole truth for direct grants."""

from databricks.sdk.service.iam import AccessControlRequest

from lakemill.databricks.assets.remote import Remote
from lakemill.seeds.assets import Asset
from lakemill.warehouse.workspace import principal_field

# Genie reports the lowest level under another name than the one that it is given.
SYNONYMS = {"CAN_VIEW": "CAN_READ"}


def wanted_permissions(asset: Asset, promoter: str) -> dict[str, str]:
    """The owner may run it, and edits where it is authored. The promoter must not lock itself out."""
    listed = {asset.owner: "CAN_RUN", **asset.permissions, promoter: "CAN_MANAGE"}
    return {_plain(principal): level for principal, level in listed.items() if principal}


def current_permissions(remote: Remote, id_: str) -> dict[str, str]:
    found = {}
    for entry in remote.client.permissions.get(remote.permission_type, id_).access_control_list or ():
        principal = entry.user_name or entry.service_principal_name or entry.group_name or ""
        for each in entry.all_permissions or ():
            if not each.inherited and each.permission_level:
                found[_plain(principal)] = SYNONYMS.get(
                    each.permission_level.value, each.permission_level.value
                )
    return found


def differences(current: dict[str, str], wanted: dict[str, str]) -> list[str]:
    given = [f"give {who} {level}" for who, level in wanted.items() if current.get(who) != level]
    return given + [f"take {level} from {who}" for who, level in current.items() if who not in wanted]


def set_permissions(remote: Remote, id_: str, wanted: dict[str, str]) -> None:
    entries = [
        AccessControlRequest.from_dict({principal_field(who): who, "permission_level": level})
        for who, level in wanted.items()
    ]
    remote.client.permissions.set(remote.permission_type, id_, access_control_list=entries)


def _plain(principal: str) -> str:
    return principal if principal_field(principal) == "group_name" else principal.lower()
