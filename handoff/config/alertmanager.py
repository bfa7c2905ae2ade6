"""`[[alertmanager]]`."""

from handoff.config.connection import Connection


class AlertmanagerSettings(Connection):
    name: str = ""
    """Tells several servers apart."""
    paging_receivers: tuple[str, ...] | None = None
    """The receivers that wake someone. By default, those with a pager or webhook integration."""
