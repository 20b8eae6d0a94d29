"""Tells a chat channel or a pager, once, when a site's state changes."""

from collections.abc import Sequence

from lakemill.pipeline.notify import Condition, Webhook, announce
from lakemill.plants.live import ALERTS, SiteView
from lakemill.project import Project


def notify(project: Project, views: Sequence[SiteView], url: str) -> None:
    """A failed post is tried again by the next call."""
    conditions = {
        view.site: Condition(
            view.state == "live", f"Site {view.site} is {view.state}{' again' * (view.state == 'live')}."
        )
        for view in views
        if view.state in ("live", *ALERTS)
    }
    announce(project, "site", conditions, Webhook(url, "LAKEMILL_SITE_ALERT_URL"))
