"""`pages_at`, held against the moment at which a real Alertmanager calls a webhook.

Time goes in beats. Alerts and silences change on even beats, and groups are flushed on odd ones, so that a busy
machine does not change their order.
"""

import random
import time
from collections import Counter
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from handoff import analysis
from handoff.domain.prometheus import AlertHistory, AlertSeries, Episode
from tests.support.alertmanager import collect, post_silence, webhook
from tests.support.servers import Alertmanager

CASES = 150
DRAFT = 12  # the last beat on which an alert begins or resolves
LAST = 48  # every page has come by then
RECEIVERS = {"pager": True, "phone": False, "chat": True}  # with `send_resolved`, or without


class Planned(NamedTuple):
    labels: dict
    episodes: list  # of (start, end or None)
    silence: tuple | None


def some_alert(rng, case, number):
    """The first of a case fires at the draft, under a silence that ends after it."""
    turns = sorted(rng.sample(range(0, DRAFT + 1, 2), rng.choice([1, 1, 1, 3] if number == 0 else [1, 1, 2, 2, 3])))
    if rng.random() < 0.6:
        turns[0] = 0
    labels = {"alertname": f"A{case}_{number}", "case": str(case), "half": rng.choice("aaab")}
    if number == 3:
        labels["role"] = "inhibitor"
    start = rng.randrange(0, DRAFT + 1, 2)
    end = rng.randrange(DRAFT + 4 if number == 0 else start + 2, DRAFT + 11, 2)
    silenced = number == 0 or rng.random() < 0.4
    return Planned(
        labels, list(zip(turns[::2], [*turns[1::2], None], strict=False)), (start, end) if silenced else None
    )


def some_route(rng, case, beat):
    def settings():
        choices = {
            "repeat_interval": [f"{beats * beat}ms" for beats in (3, 7, 19, 25)],
            "group_by": [["case", "half"], ["..."], ["case"]],
            "group_interval": [f"{4 * beat}ms"],
            "receiver": list(RECEIVERS),
        }
        return {key: rng.choice(values) for key, values in choices.items() if rng.random() < 0.3}

    routes = [settings() | {"continue": True} for _ in range(rng.randint(0, 2))]
    return {"match": {"case": str(case)}, **settings(), "routes": routes}


def configured(rng, sink, beat):
    return {
        "route": {
            "receiver": "pager",
            "group_by": ["case"],
            **{key: f"{n * beat}ms" for key, n in [("group_wait", 1), ("group_interval", 2), ("repeat_interval", 25)]},
            "routes": [some_route(rng, case, beat) for case in range(CASES)],
        },
        "receivers": [
            {"name": name, "webhook_configs": [{"url": f"{sink}/{name}", "send_resolved": told}]}
            for name, told in RECEIVERS.items()
        ],
        "inhibit_rules": [
            {"source_matchers": ["role=inhibitor"], "target_matchers": ["role!=inhibitor"], "equal": ["case"]}
        ],
    }


def as_sent(alert, beat, on):
    """What Prometheus would send on a beat: it repeats a resolved alert too."""
    for start, end in [episode for episode in alert.episodes if episode[0] <= beat][-1:]:
        ends = on(end) if end is not None and end <= beat else on(0) + timedelta(hours=1)
        yield {"labels": alert.labels, "startsAt": on(start).isoformat(), "endsAt": ends.isoformat()}


def rehearse(directory, beat):
    """`beat` is in milliseconds. None if the machine could not keep time."""
    rng = random.Random(12)
    alerts = [some_alert(rng, case, n) for case in range(CASES) for n in range(rng.randint(1, 4))]
    with webhook() as (sink, received), Alertmanager(directory, configured(rng, sink, beat)) as server:
        first = datetime.now(UTC) + timedelta(milliseconds=4 * beat)

        def on(beats):
            return first + timedelta(milliseconds=beats * beat)

        def reach(beats):
            time.sleep(max(0, (on(beats) - datetime.now(UTC)).total_seconds()))

        for alert in alerts:
            if alert.silence:
                post_silence(server, f"alertname={alert.labels['alertname']}", *map(on, alert.silence))
        for now in range(0, LAST, 2):
            reach(now)
            # Repeats for a group that is gone would begin a new one off the beat, which an alert might join.
            sent = [
                each
                for alert in alerts
                if now > DRAFT or keeps_company(alert, alerts, now) or any(now in episode for episode in alert.episodes)
                for each in as_sent(alert, now, on)
            ]
            server.post("alerts", sent)
            if datetime.now(UTC) > on(now + 0.6):
                return None
            if now == DRAFT:
                evidence = collect(server.url, settings='paging_receivers = ["pager", "phone"]')
        reach(LAST)
    series = [
        AlertSeries(labels=alert.labels, episodes=[Episode(on(a), b and on(b)) for a, b in alert.episodes])
        for alert in alerts
    ]
    history = AlertHistory(series=series, external_labels={})
    found = analysis.analyse(evidence.model_copy(update={"histories": (history,)}))
    return [forecast for forecast in found.silences if forecast.ends_at > on(DRAFT + 2)], found, received


def keeps_company(alert, alerts, beat):
    """Whether an alert that shares its case and half is firing."""
    place = alert.labels["case"], alert.labels["half"]
    mates = (other for other in alerts if (other.labels["case"], other.labels["half"]) == place)
    return any(start <= beat < (end or LAST) for other in mates for start, end in other.episodes)


def compare(beat, forecasts, found, received):
    """How many silences there were of each kind, and the alerts that paged at another flush than the one forecast."""
    kinds, wrong, worst = Counter(), [], 0
    for forecast in forecasts:
        name = forecast.matchers[0].value
        pages = [sent.at for sent in received if sent.path != "/chat" and name in sent.firing]
        paged = min((at for at in pages if at >= forecast.ends_at), default=None)
        if paged is None or forecast.pages_at is None:
            kinds["no page"] += 1
            wrong += [name] * (paged != forecast.pages_at)
            continue
        miss = abs((paged - forecast.pages_at).total_seconds())
        wrong += [name] * (miss >= beat / 1000)
        worst = max(worst, miss)
        late = paged - forecast.ends_at > timedelta(milliseconds=4 * beat)
        kinds["never sent" if pages[0] == paged else "sent before, later" if late else "sent before, at once"] += 1
    print(f"{len(found.alerts)} alerts, {len(forecasts)} silences: {dict(kinds)}; {beat=} ms, worst miss {worst:.2f} s")
    return kinds, wrong


def test_pages_at_is_when_a_real_alertmanager_calls_the_webhook(tmp_path):
    # A flush that a busy machine holds up moves all that follow. A wrong forecast is wrong at any pace.
    kinds, wrong = {}, ["the machine could not keep time"]
    for beat in (700, 1400, 2800):
        if wrong and (rehearsal := rehearse(tmp_path / str(beat), beat)):
            kinds, wrong = compare(beat, *rehearsal)
    assert wrong == []
    assert len(kinds) == 4 and min(kinds.values()) >= 15
