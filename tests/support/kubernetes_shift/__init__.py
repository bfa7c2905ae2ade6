"""A shift on two Kubernetes clusters, on a real Prometheus and a real Alertmanager.

`events.py` says what happened, and Prometheus evaluates `rules.py` over it. `python -m tests.support.kubernetes_shift`
makes the demo's fixture of it.
"""

import json
import re
import time
import uuid
from contextlib import contextmanager
from datetime import UTC, datetime
from urllib.parse import quote

from tests.support.alertmanager import webhook, wire_silence
from tests.support.kubernetes_shift.events import DEPLOYS, HOUR, MINUTE, NOW, SILENCES, WEEK_AGO, frankfurt, virginia
from tests.support.kubernetes_shift.rules import RULES, routes
from tests.support.outlook import with_rules
from tests.support.remote_write import alert, write
from tests.support.servers import Alertmanager
from tests.support.store_proxy import StoreProxy

DRAFTED = datetime.fromtimestamp(NOW, UTC)
_CONFIG = """\
team = "payments"
timezone = "Europe/Berlin"
shifts = [
    {{name = "day", start = "08:00", engineers = ["carol"]}},
    {{name = "night", start = "20:00", engineers = ["dan"]}},
]
prometheus = [{{url = "{store}"}}]
alertmanager = [{{url = "{manager}", web_url = "https://alertmanager.example.com"}}]
deploys = [{{kind = "file", path = "deploys.jsonl"}}]
"""


@contextmanager
def serving(directory):
    """Writes `handoff.toml` into the directory. Draft at DRAFTED."""
    with (
        webhook() as (sink, _),
        with_rules(directory / "prometheus", RULES) as store,
        Alertmanager(directory / "alertmanager", routes(sink)) as manager,
    ):
        write(store, frankfurt(), virginia())
        past = _Past(manager)
        for rule in RULES:
            traces = []
            for labels, episodes, value in _evaluate(store, rule):
                traces += alert(rule["alert"], *episodes, until=NOW, step=MINUTE, pending=_hold(rule), **labels)
                if episodes[-1][1] is None:
                    past.fire(rule, labels, episodes[-1][0], value)
            write(store, traces)
        for silence in SILENCES:
            past.silence(*silence)
        rows = (
            {"app": app, "version": version, "deployed_at": _iso(at), "author": author, "environment": cluster}
            for at, app, version, author, cluster in DEPLOYS
        )
        (directory / "deploys.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
        with StoreProxy(manager, past.answer, api="v2") as gateway:
            (directory / "handoff.toml").write_text(_CONFIG.format(store=store.url, manager=gateway.url))
            yield


def _hold(rule):
    return int(rule["for"].removesuffix("m")) * MINUTE


def _evaluate(store, rule):
    """The labels, episodes and last value of each alert. The server evaluates once a minute; `for` is counted here."""
    query = {"query": rule["expr"], "start": WEEK_AGO, "end": NOW, "step": MINUTE}
    for row in store.client.get("/api/v1/query_range", params=query).json()["data"]["result"]:
        times = {at for at, _ in row["values"]}
        starts = sorted(at + _hold(rule) for at in times if at - MINUTE not in times)
        ends = sorted(at + MINUTE for at in times if at + MINUTE not in times)
        episodes = [
            (start, end if end <= NOW else None) for start, end in zip(starts, ends, strict=True) if start < end
        ]
        row["metric"].pop("__name__", None)
        if episodes:
            yield row["metric"] | rule["labels"], episodes, float(row["values"][-1][1])


class _Past:
    """Alertmanager lives by the real clock. So it is told all that much later, and its answers are dated back."""

    def __init__(self, manager):
        self._manager, self._ahead = manager, int(time.time()) - NOW
        self._silences = {}

    def fire(self, rule, labels, since, value):
        def expand(text):
            text = text.replace("{{ $value | humanizePercentage }}", f"{100 * value:.4g}%")
            return re.sub(r"\{\{ \$labels\.(\w+) \}\}", lambda found: labels[found[1]], text)

        sent = {
            "labels": {"alertname": rule["alert"], **labels},
            "annotations": {name: expand(text) for name, text in rule["annotations"].items()},
            "startsAt": _iso(since + self._ahead),
            "endsAt": _iso(NOW + HOUR + self._ahead),
            "generatorURL": f"https://prometheus.example.com/graph?g0.expr={quote(rule['expr'])}&g0.tab=1",
        }
        self._manager.post("alerts", [sent])

    def silence(self, made, begins, ends, author, matchers, comment):
        span = (datetime.fromtimestamp(at + self._ahead, UTC) for at in (begins, ends))
        reply = self._manager.post("silences", wire_silence(matchers, *span, createdBy=author, comment=comment))
        # It dates no silence back, and gives each a random id.
        lasting_id = str(uuid.uuid5(uuid.NAMESPACE_URL, comment))
        self._silences[reply["silenceID"]] = {"id": lasting_id, "startsAt": _iso(begins), "updatedAt": _iso(made)}

    def answer(self, call, forward):
        def moved(fields):
            for name in fields.keys() & {"startsAt", "endsAt"}:
                fields[name] = _iso(datetime.fromisoformat(fields[name]).timestamp() - self._ahead)
            fields |= {name: _iso(at) for name, at in (("updatedAt", NOW), ("uptime", WEEK_AGO)) if name in fields}
            if "silencedBy" in fields:
                fields["silencedBy"] = [self._silences[each]["id"] for each in fields["silencedBy"]]
            return fields | self._silences.get(fields.get("id"), {})

        status, body = forward()
        return status, json.loads(body if isinstance(body, bytes) else json.dumps(body), object_hook=moved)


def _iso(seconds):
    return datetime.fromtimestamp(seconds, UTC).isoformat()
