"""What a cluster and a fleet of hosts share: rules that are evaluated, deploys, and services that alert.

Times are epoch seconds. An end of NEVER lies after the draft.
"""

import math
from collections import defaultdict
from typing import NamedTuple

from tests.support.facts import at

MINUTE, HOUR, DAY = 60, 3600, 86_400
START, NOW = int(at("08:00").timestamp()), int(at("19:30").timestamp())
NEVER = NOW + DAY
APPS = (
    *("cart", "catalog", "checkout", "checkout-worker", "coupons", "email", "fraud", "gateway", "geo", "images"),
    *("inventory", "invoices", "ledger", "login", "orders", "orders-api", "pricing", "profile", "ratings", "refunds"),
    *("search", "search-indexer", "shipping", "sms", "storefront", "tax", "tracking", "wallet", "web", "webhooks"),
)
# How a service suffers, and for how many minutes before it alerts.
SYMPTOMS = {"ErrorRateHigh": 5, "LatencyHigh": 10, "ErrorBudgetBurn": 2, "RequestsTimingOut": 3, "SuccessRateLow": 5}


class Firing(NamedTuple):
    pending: int
    start: int
    end: int
    cause: str


class Rollout(NamedTuple):
    at: int
    app: str
    version: str
    previous: str
    rollback: bool = False


class Site:
    """`shared`: a failure may hit a service or a machine that another has hit."""

    def __init__(self, chance, labels, *, shared):
        self.chance, self.labels, self.shared = chance, labels, shared
        self.name = next(iter(labels.values()), "")
        self.interval = chance.choice((30, 30, 60))
        self.own_rules = chance.random() < 0.5  # CartLatencyHigh, and not one LatencyHigh for all
        self.service_label = chance.choice(("service", "service", "job", "app"))
        self.rollouts, self.inhibit_rules, self.taken = [], [], set()
        self._conditions = defaultdict(list)
        self._phases = defaultdict(lambda: chance.randrange(self.interval))

    def minutes(self, low, high):
        return round(self.chance.uniform(low, high) * MINUTE)

    def maybe(self, share):
        return self.chance.random() < share

    def ending(self, start, low=20, high=240):
        """Half of all failures last."""
        return start + self.minutes(low, high) if self.maybe(0.5) else NEVER

    def take(self, things, count=1):
        """Some of them for one failure."""
        free = [thing for thing in things if self.shared or thing not in self.taken]
        chosen = self.chance.sample(free, min(count, len(free)))
        self.taken.update(chosen)
        return chosen

    def holds(self, cause, name, hold, span, labels, severity="warning"):
        """A rule with a `for` of `hold` minutes is true during the span, as soon as a scrape shows it."""
        labels = {**labels, **self.labels, "alertname": name, "severity": severity}
        lag = self.chance.randrange(30)
        if span[0] < span[1]:
            self._conditions[tuple(sorted(labels.items())), hold].append((span[0] + lag, span[1] + lag, cause))

    def suffers(self, cause, app, labels, span, count):
        """Rates over five minutes cross their thresholds one after another, and fall back as slowly."""
        for symptom in self.chance.sample(sorted(SYMPTOMS), count):
            name = app.title().replace("-", "") + symptom if self.own_rules else symptom
            start, end = span[0] + self.minutes(0.2, 3), span[1] + self.minutes(1, 5)
            self.holds(cause, name, SYMPTOMS[symptom], (start, end), labels)
            if self.maybe(0.3):
                self.holds(cause, name, SYMPTOMS[symptom], (start + self.minutes(0, 12), end - 60), labels, "critical")

    def releases(self, app, start):
        """Deploys a bad version, and up to two attempts to mend it. Returns the span of each that was bad."""
        minor = self.chance.randrange(2, 40)
        good, running, spans = f"1.{minor - 1}.0", f"1.{minor}.0", []
        self.rollouts.append(Rollout(start, app, running, good))
        for attempt in (1, 2):
            later = start + self.minutes(25, 150)
            if later > NOW or self.maybe(0.3):
                break
            spans.append((start, later))
            back = running != good and self.maybe(0.5)
            self.rollouts.append(Rollout(later, app, good if back else f"1.{minor}.{attempt}", running, back))
            if self.maybe(0.8 if back else 0.4):
                return spans
            start, running = later, self.rollouts[-1].version
        return [*spans, (start, NEVER)]

    def flaps(self, through):
        """For a week, and once from `through`."""
        on, off = self.minutes(25, 70), self.minutes(40, 300)
        spans = [(through, through + on)]
        while spans[0][0] > START - 7 * DAY:
            end = spans[0][0] - round(off * self.chance.uniform(0.5, 1.5))
            spans.insert(0, (end - round(on * self.chance.uniform(0.7, 1.3)), end))
        while (start := spans[-1][1] + round(off * self.chance.uniform(0.5, 1.5))) < NOW:
            spans.append((start, start + round(on * self.chance.uniform(0.7, 1.3))))
        return spans

    def habit(self, start):
        """A chronic condition: it flaps, comes daily, or never ends."""
        daily = [(start - days * DAY, start - days * DAY + self.minutes(35, 60)) for days in range(7, -1, -1)]
        return self.chance.choice((self.flaps(start), daily, [(START - self.minutes(2_000, 9_000), NEVER)]))

    def alerts(self):
        """Each label set that fired, with its firings. A condition belongs to the failure that made it true."""
        for (labels, hold), spans in self._conditions.items():
            phase, joined = self._phases[dict(labels)["alertname"]], []
            for start, end, cause in sorted(spans):
                start, end = (math.ceil((t - phase) / self.interval) * self.interval + phase for t in (start, end))
                if joined and start <= joined[-1].end:
                    joined[-1] = joined[-1]._replace(end=max(end, joined[-1].end))
                else:
                    joined.append(Firing(start, start + hold * MINUTE, end, cause))
            if fired := [firing for firing in joined if firing.start < min(firing.end, NOW)]:
                yield dict(labels), fired
