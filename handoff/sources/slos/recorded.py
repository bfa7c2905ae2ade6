"""SLOs that Sloth or Pyrra records, found through the series that hold their objectives."""

from collections.abc import Iterator
from fnmatch import fnmatchcase
from typing import NamedTuple

from handoff.analysis.alerts.episodes import HOUR
from handoff.config.prometheus import SloSettings
from handoff.domain.base import Labels
from handoff.domain.evidence import Policy
from handoff.domain.message import Message
from handoff.domain.prometheus import SloReading
from handoff.domain.shifts import Window
from handoff.sources.prometheus.promql import Store, millis, one_of, side_by_side, value_of
from handoff.sources.slos.counters import DAY, held, increase, shift_length

# Pyrra can put the SLO's description in a label, and it changes with every edit.
_NOT_IDENTITY = ("__name__", "description")
_LONGEST_PERIOD_DAYS = 3660


class _Found(NamedTuple):
    name: str
    objective: float  # percent
    matchers: str  # with braces


def read_sloth(store: Store, settings: SloSettings, window: Window, policy: Policy) -> list[SloReading]:
    """Sloth records ratios and no counts, so the shift's errors can be weighted by time only."""
    end, shift = millis(window.as_of), shift_length(window)

    def read(slo: _Found) -> SloReading:
        ratio = f"slo:sli_error:ratio_rate5m{slo.matchers}"

        def mean(length: int) -> float | None:
            # Five minutes without traffic are NaN, and one NaN would be the mean of all.
            return store.number(f"avg(avg_over_time(({ratio} >= 0)[{length}ms:1m]))", end)

        in_shift, problem = mean(shift), None
        if in_shift is None:
            recorded = store.number(f"count(count_over_time({ratio}[{shift}ms]))", end)
            problem = Message.of("basis.no_traffic" if recorded else "basis.no_sloth")
        in_hour = store.number(f"avg(slo:sli_error:ratio_rate1h{slo.matchers} >= 0)", end)
        days = store.number(f"max(last_over_time(slo:time_period:days{slo.matchers}[{shift}ms]))", end)
        return SloReading(
            name=slo.name,
            kind="sloth",
            objective=slo.objective,
            period_days=_period(days, usual=30),
            error_ratio_shift=in_shift,
            error_ratio_hour=mean(HOUR) if in_hour is None else in_hour,
            remaining=store.number(f"min(slo:period_error_budget_remaining:ratio{slo.matchers})", end),
            problem=problem,
        )

    return list(side_by_side(read, _discover(store, "slo:objective:ratio", "sloth_id", settings, window, policy)))


def read_pyrra(store: Store, settings: SloSettings, window: Window, policy: Policy) -> list[SloReading]:
    """Pyrra's generic rules record the rates of requests and of errors, which give counts."""
    end, shift = millis(window.as_of), shift_length(window)

    def read(slo: _Found) -> SloReading:
        seconds = store.number(f"max(last_over_time(pyrra_window{slo.matchers}[{shift}ms]))", end)
        days = _period(seconds and seconds / 86400, usual=28)
        period = round(days * DAY)
        requests, errors = f"pyrra_requests:rate5m{slo.matchers}", f"pyrra_errors:rate5m{slo.matchers}"
        has_rates = store.number(f"count(count_over_time({requests}[{shift}ms]))", end)
        if not has_rates:  # until November 2023 it recorded counters instead
            requests, errors = f"pyrra_requests_total{slo.matchers}", f"pyrra_errors_total{slo.matchers}"
        covered = held(store, requests, period, end)

        def events(selector: str, length: int) -> float | None:
            if not has_rates:
                return increase(store, selector, length, end)
            # The errors may have no sample where there were none, so both are spread over the requests' samples.
            samples = f"sum(count_over_time({requests}[{length}ms]))"
            rate = store.number(f"sum(sum_over_time({selector}[{length}ms])) / {samples}", end)
            return rate and max(0.0, rate) * min(length, covered or length) / 1000

        total_shift, total_hour = events(requests, shift), events(requests, HOUR)
        availability = store.number(f"min(pyrra_availability{slo.matchers})", end)
        allowed = 1 - slo.objective / 100
        return SloReading(
            name=slo.name,
            kind="pyrra",
            objective=slo.objective,
            period_days=days,
            bad_shift=events(errors, shift) or 0,
            total_shift=total_shift,
            bad_period=events(errors, period) or 0,
            total_period=events(requests, period),
            error_ratio_hour=(events(errors, HOUR) or 0) / total_hour if total_hour else None,
            covered_days=covered and covered / DAY,
            remaining=None if availability is None or allowed <= 0 else 1 - (1 - availability) / allowed,
            problem=Message.of("basis.no_pyrra") if total_shift is None else None,
        )

    return list(side_by_side(read, _discover(store, "pyrra_objective", "slo", settings, window, policy)))


def _discover(
    store: Store, metric: str, id_label: str, settings: SloSettings, window: Window, policy: Policy
) -> Iterator[_Found]:
    # Those that exist at the shift's end; if none does, those that existed during it.
    rows = store.query(metric, window.as_of)
    rows = rows or store.query(f"last_over_time({metric}[{shift_length(window)}ms])", window.as_of)
    by_id: dict[str, list[tuple[Labels, float]]] = {}
    for row in rows:
        ignored = (*_NOT_IDENTITY, *policy.replica_labels)
        labels = {name: value for name, value in row["metric"].items() if name not in ignored}
        name, objective = labels.get(id_label, ""), value_of(row)
        wanted = name and fnmatchcase(name, settings.name or "*") and policy.may_be_in_scope(labels)
        if wanted and objective is not None and 0 < objective <= 1:
            same = by_id.setdefault(name, [])
            same += [] if any(labels == other for other, _ in same) else [(labels, objective)]
    for name, same in sorted(by_id.items()):
        for labels, objective in sorted(same, key=lambda found: sorted(found[0].items())):
            # One SLO that several clusters record is several budgets.
            own = sorted(label for label in labels if any(other.get(label) != labels[label] for other, _ in same))
            # The other teams' twins were left out above, and must be left out of the queries too.
            others = (one_of(label, [value, ""]) for label, value in labels.items() if label != id_label)
            yield _Found(
                name=f"{name} ({', '.join(labels[label] for label in own)})" if own else name,
                objective=round(objective * 100, 8),
                matchers=f"{{{','.join([one_of(id_label, [name]), *others])}}}",
            )


def _period(days: float | None, *, usual: float) -> float:
    return days if days and 1 / 24 <= days <= _LONGEST_PERIOD_DAYS else usual
