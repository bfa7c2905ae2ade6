"""`handoff mcp`."""

import logging
from datetime import UTC, datetime
from importlib.util import find_spec

from handoff.cli.app import DONE, App, command
from handoff.domain.errors import UsageError


@command("mcp")
def mcp(app: App) -> int:
    """Serve the read-only tools to an MCP client, over standard input and output."""
    if find_spec("mcp") is None:
        raise UsageError(
            "The server did not start: the mcp package is not installed",
            remedy="Install handoff with its mcp extra: in its checkout, `pip install '.[mcp]'`.",
        )
    job = app.job  # a broken config fails here, at once, and not on every call
    from handoff.tools.mcp_server import build_server

    # The SDK gives the root logger a handler, and httpx logs each address that it calls, with any secret in it.
    logging.getLogger("httpx").setLevel(logging.WARNING)
    build_server(job, lambda: datetime.now(UTC)).run()
    return DONE
