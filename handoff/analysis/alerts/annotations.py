"""What an alert says of itself: from Alertmanager while it is there, else from its rule's templates."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from handoff.analysis.alerts.graphs import Graphs
from handoff.analysis.alerts.join import Joined
from handoff.analysis.alerts.templates import UNKNOWN, expand
from handoff.domain.alertmanager import (
    DESCRIPTION_ANNOTATIONS,
    RUNBOOK_ANNOTATIONS,
    SUMMARY_ANNOTATIONS,
    without_label_dump,
)
from handoff.domain.base import Labels
from handoff.domain.changes import runbook_path
from handoff.domain.evidence import Evidence
from handoff.domain.prometheus import AlertHistory, Rule
from handoff.domain.text import one_line

_LONGEST_TEXT = 500
_FAILED = "<error expanding template"  # what Prometheus sends in place of a broken annotation
_WEB_ADDRESS = re.compile(r"https?://\S+", re.IGNORECASE)


class Annotations(NamedTuple):
    summary: str
    description: str
    runbook_url: str | None
    runbook_path: str | None
    graph_url: str | None


class Annotator:
    def __init__(self, histories: Sequence[AlertHistory], evidence: Evidence) -> None:
        self._graphs = Graphs(histories, evidence)
        self._rules: dict[tuple[int, str], list[Rule]] = defaultdict(list)
        for position, history in enumerate(histories):
            for rule in history.rules:
                self._rules[position, rule.name].append(rule)

    def describe(self, alert: Joined) -> Annotations:
        rules = self._rules_of(alert)
        summary = _first_line(_texts(alert, rules, SUMMARY_ANNOTATIONS))
        description = _first_line(_texts(alert, rules, DESCRIPTION_ANNOTATIONS))
        runbooks = [text.strip() for text in _texts(alert, rules, RUNBOOK_ANNOTATIONS) if UNKNOWN not in text]
        return Annotations(
            summary=summary,
            description="" if description.casefold().rstrip(".。") in summary.casefold() else description,
            runbook_url=next(filter(_WEB_ADDRESS.fullmatch, runbooks), None),
            runbook_path=next(filter(None, map(runbook_path, runbooks)), None),
            graph_url=self._graphs.of(alert, rules),
        )

    def _rules_of(self, alert: Joined) -> list[Rule]:
        """One name can belong to several rules, such as a page and a ticket. Their fixed labels tell them apart."""
        for position, series in alert.series:
            fitting = [rule for rule in self._rules.get((position, alert.name), ()) if _fits(rule, series.labels)]
            if fitting:
                most = max(len(rule.labels) for rule in fitting)
                return [rule for rule in fitting if len(rule.labels) == most]
        return []


def _texts(alert: Joined, rules: Sequence[Rule], names: tuple[str, ...]) -> Iterator[str]:
    sent = set()
    for name in names:
        for _, live in alert.live:
            if (text := live.annotations.get(name)) and not text.startswith(_FAILED):
                sent.add(name)
                yield text
    for name in names:
        # Rules that cannot be told apart must agree, or the text might be another rule's.
        templates = {rule.annotations.get(name, "") for rule in rules}
        if len(templates) == 1 and name not in sent and (template := templates.pop()):
            yield expand(template, alert.labels)


def _first_line(texts: Iterator[str]) -> str:
    lines = (one_line(without_label_dump(text), _LONGEST_TEXT) for text in texts)
    return next((line for line in lines if any(map(str.isalnum, line))), "")


def _fits(rule: Rule, labels: Labels) -> bool:
    return all("{{" in value or labels.get(name, value) == value for name, value in rule.labels.items())
