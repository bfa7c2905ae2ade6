"""Tells an outside monitor that a handoff was delivered, so that it notices when the schedule dies."""

from datetime import timedelta

from handoff.config.connection import Connection
from handoff.config.job import Job
from handoff.domain.errors import SourceError, describe
from handoff.system.http import Http


def ping(job: Job) -> list[str]:
    """Returns what went wrong, if anything did."""
    if not (url := job.config.heartbeat.url):
        return []
    try:
        with Http(Connection.model_construct(url=url, timeout=timedelta(seconds=15))) as http:
            http.request("GET").checked()
    except SourceError as error:
        return [f"heartbeat: {describe(error)}"]
    return []
