"""What is new since a handoff was written. The words do not depend on the time, so equal news reads the same."""

from collections.abc import Iterator

from handoff.document.record import summarise
from handoff.domain.findings import AlertGroup, Findings, Forecast
from handoff.domain.prose import Prose, code, join, link, listing, prose, quote
from handoff.domain.text import one_line
from handoff.record import AlertSummary, RecordHead, Summary
from handoff.words import Clock

_VERDICTS = {"will_page": "will page if still firing", "may_page": "may page", "will_not_page": "will not page"}
_LONGEST_NAME = 200


def news(record: RecordHead, findings: Findings) -> tuple[Prose, ...]:
    """One sentence for each change, most urgent first. A fact that can no longer be seen has not changed."""
    after = summarise(findings)
    if after.digest == record.summary.digest:
        return ()
    changes = _Changes(record, findings, after)
    told = (*changes.incidents(), *changes.alerts(), *changes.silences(), *changes.deploys())
    # A source that fails for one run is no reason to disturb anyone, but news must not pass for complete.
    return (*told, *changes.gaps()) if told else ()


class _Changes:
    def __init__(self, record: RecordHead, findings: Findings, after: Summary) -> None:
        self._record, self._findings = record, findings
        self._before, self._after = record.summary, after
        self._clock = Clock(findings.window)
        known = {(gap.source, gap.server, gap.topic) for gap in self._before.gaps}
        self._new_gaps = [gap for gap in findings.gaps if (gap.source, gap.server, gap.topic) not in known]
        self._lost = {gap.topic for gap in self._new_gaps}

    def incidents(self) -> Iterator[Prose]:
        for incident in self._findings.incidents:
            was_open = self._before.incidents.get(incident.id)
            if was_open == incident.open:
                continue
            if was_open is None:
                change = "is open" if incident.open else "was opened and closed"
            else:
                change = "was reopened" if incident.open else "was closed"
            yield prose(link("Incident", incident.url), " ", quote(one_line(incident.title, 300)), f" {change}.")

    def alerts(self) -> Iterator[Prose]:
        before = {alert.name: alert for alert in self._before.alerts}
        after = {alert.name: alert for alert in self._after.alerts}
        for name, group in self._findings.groups.items():
            if change := self._alert(group, before.get(name), after.get(name)):
                severity = f" ({one_line(group.lead.severity, 40)})" if group.lead.severity else ""
                yield prose(_name(name), severity, f" {change}.")
        # Only Alertmanager knew these, and it forgets what has resolved.
        if not self._lost & {"live", "history"}:
            for name, old in before.items():
                if name not in self._findings.groups and old.state != "resolved":
                    yield prose(_name(name), " is no longer reported.")

    def _alert(self, group: AlertGroup, old: AlertSummary | None, new: AlertSummary | None) -> str | None:
        written = self._record.window.as_of
        began = [episode for episode in group.episodes if episode.start > written]
        if old is None:
            return self._state(group) if began or not self._record.truncated else None
        # With one of the two alert sources gone, states and edges shift although nothing happened.
        doubtful = bool(self._lost & {"live", "history"})
        if old.state != group.state:
            ended = "history" not in self._lost and group.state == "resolved"
            if doubtful and not (began or ended):
                return None
            if group.state == "resolved":
                # On a late run, history stops at the shift's end and does not say when.
                ends = [episode.end for episode in group.episodes if episode.end]
                return (
                    f"resolved at {self._clock.at(max(ends))}" if len(ends) == len(group.episodes) else "has resolved"
                )
            if group.state == "firing" and old.state != "resolved":
                return f"is no longer {old.state}, and is firing"
            return self._state(group, again=old.state == "resolved")
        if new is None or new.digest == old.digest or (doubtful and not began):
            return None
        if group.state == "resolved":
            return f"fired again, last at {self._clock.at(began[-1].start)}, and resolved" if began else None
        if len(group.alerts) == 1:
            return self._state(group, again=True) if began else None
        return f"changed: {len(group.leading):,} of its {len(group.alerts):,} instances are {group.state}"

    def _state(self, group: AlertGroup, *, again: bool = False) -> str:
        more = " again" if again else ""
        if group.state == "resolved":
            return f"fired at {self._clock.at(group.episodes[0].start)} and resolved"
        where = f" on {len(group.leading):,} instances" if len(group.leading) > 1 else ""
        suppressed = "" if group.state == "firing" else f", and is {group.state}"
        return f"has been firing{more}{where} since {self._clock.at(group.current.start)}{suppressed}"

    def silences(self) -> Iterator[Prose]:
        before = {silence.id: silence for silence in self._before.silences}
        for silence in self._findings.silences:
            old = before.pop(silence.id, None)
            same_end = old is not None and old.ends_at == silence.ends_at
            if old and same_end and (old.verdict == silence.verdict or self._lost & {"live", "history"}):
                continue
            ends = "ended" if silence.ends_at <= self._findings.window.now else "ends"
            when = f" that {ends} at {self._clock.at(silence.ends_at)}"
            opening = link("The silence" if old else "A silence", silence.url)
            yield prose(opening, " on ", self._subject(silence), when, f" {_VERDICTS[silence.verdict]}.")
        if "live" in self._lost:
            return
        for old in before.values():
            on = prose(" on ", listing([_name(name) for name in old.alerts], most=3)) if old.alerts else None
            end = self._clock.at(old.ends_at)
            if old.ends_at > self._findings.window.now:
                yield prose("The silence", on, f" no longer ends at {end}: it was extended or removed.")

    def _subject(self, silence: Forecast) -> Prose:
        by_id = self._findings.alerts_by_id
        names = dict.fromkeys(by_id[alert].name for alert in silence.deciding or silence.alerts if alert in by_id)
        return listing([_name(str(part)) for part in names or silence.matchers], most=3)

    def deploys(self) -> Iterator[Prose]:
        known = set(self._before.deploys)
        for deploy in self._findings.deploys:
            if deploy.id in known or (self._record.truncated and deploy.deployed_at <= self._record.window.as_of):
                continue
            version = one_line(deploy.version or "", 80)
            app = _name(deploy.app)
            if deploy.outcome == "rollback":
                what = prose(app, " was rolled back", version and f" to {version}")
            else:
                what = prose(
                    join(" ", [app, version]), " failed to deploy" if deploy.outcome == "failed" else " was deployed"
                )
            author = deploy.author and f" ({one_line(deploy.author, 60)})"
            yield prose(what, f" at {self._clock.at(deploy.deployed_at)}", author, ".")

    def gaps(self) -> Iterator[Prose]:
        names = dict.fromkeys(gap.where for gap in self._new_gaps)
        if names:
            yield prose("There may be more: ", listing(list(names), most=5), " could not be read in full.")


def _name(name: str) -> Prose:
    return code(one_line(name, _LONGEST_NAME))
