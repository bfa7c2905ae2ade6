"""The query API that Prometheus, Thanos, Mimir and VictoriaMetrics share."""

from datetime import datetime
from typing import Any

from handoff.domain.errors import SourceError
from handoff.http import Http


class Store:
    def __init__(self, http: Http) -> None:
        self._http = http
        self.warnings: list[str] = []  # any of these means that a reply may have been partial

    def query(self, expression: str, at: datetime) -> list[dict[str, Any]]:
        """An instant query's series, each with "metric" and with "value" or "values"."""
        result: list[dict[str, Any]] = self.get("query", query=expression, time=f"{at.timestamp():.3f}")["result"]
        return result

    def get(self, endpoint: str, **params: str) -> Any:
        reply = self._http.request("GET", f"/api/v1/{endpoint}", params=params).checked().json()
        if not isinstance(reply, dict) or reply.get("status") != "success":
            raise SourceError("BadReply", f"{self._http.origin} did not answer as a Prometheus API does")
        self.warnings += reply.get("warnings") or (["the reply is partial"] if reply.get("isPartial") else [])
        return reply["data"]
