"""What an Alertmanager knows now. Only these fields are kept: its raw config holds secrets."""

from handoff.domain.base import Frozen, Instant, Labels
from handoff.domain.matchers import Matcher


class LiveAlert(Frozen):
    labels: Labels
    annotations: Labels = {}
    starts_at: Instant
    fingerprint: str = ""
    receivers: tuple[str, ...] = ()
    silenced_by: tuple[str, ...] = ()  # silence ids
    inhibited_by: tuple[str, ...] = ()  # fingerprints
    muted_by: tuple[str, ...] | None = ()  # time intervals; None: this Alertmanager does not say


class Silence(Frozen):
    id: str
    matchers: tuple[Matcher, ...]
    starts_at: Instant
    ends_at: Instant
    created_by: str = ""
    comment: str = ""
    url: str | None = None


class Route(Frozen):
    receiver: str = ""  # empty: the parent's
    matchers: tuple[Matcher, ...] = ()
    continues: bool = False
    routes: tuple["Route", ...] = ()


class Routing(Frozen):
    route: Route
    paging_receivers: tuple[str, ...]


class AlertmanagerState(Frozen):
    server: str = ""
    alerts: tuple[LiveAlert, ...] = ()
    silences: tuple[Silence, ...] = ()  # active, pending and lately expired
    routing: Routing | None = None  # None: its config could not be read
