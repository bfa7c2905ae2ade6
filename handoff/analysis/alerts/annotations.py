"""An alert's summary and runbook: from Alertmanager while it is there, else from its rule's templates."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from urllib.parse import quote_plus

from handoff.analysis.alerts.join import Joined
from handoff.domain.alertmanager import RUNBOOK_ANNOTATIONS, SUMMARY_ANNOTATIONS
from handoff.domain.base import Labels
from handoff.domain.prometheus import AlertHistory, Rule
from handoff.domain.text import one_line

UNKNOWN = "…"  # stands for what history does not hold, such as $value

_LONGEST_SUMMARY = 500
_FAILED = "<error expanding template"  # what Prometheus sends in place of a broken annotation
_WEB_ADDRESS = re.compile(r"https?://\S+", re.IGNORECASE)
_ACTION = re.compile(r"\{\{(.*?)(?:\}\}|\Z)", re.DOTALL)
_LABELS = r"(?:\$labels|\$?\.Labels|\$externalLabels|\$?\.ExternalLabels)"
_LABEL = re.compile(rf'{_LABELS}\.(\w+)|index\s+{_LABELS}\s+"([^"\\]+)"')
_PRINTS_NOTHING = re.compile(r"/\*|\$\w+\s*:?=")
_OPENS_BLOCK = re.compile(r"(?:if|range|with|define|block)\b")
_FILTERS: dict[str, Callable[[str], str]] = {"toUpper": str.upper, "toLower": str.lower, "urlquery": quote_plus}


class Annotator:
    def __init__(self, histories: Iterable[AlertHistory]) -> None:
        self._rules: dict[tuple[int, str], list[Rule]] = defaultdict(list)
        for position, history in enumerate(histories):
            for rule in history.rules:
                self._rules[position, rule.name].append(rule)

    def describe(self, alert: Joined) -> tuple[str, str | None]:
        """Its summary and the address of its runbook."""
        summaries = (one_line(text, _LONGEST_SUMMARY) for text in self._texts(alert, SUMMARY_ANNOTATIONS))
        addresses = (text.strip() for text in self._texts(alert, RUNBOOK_ANNOTATIONS))
        return (
            next((text for text in summaries if any(map(str.isalnum, text))), ""),
            next((text for text in addresses if _WEB_ADDRESS.fullmatch(text) and UNKNOWN not in text), None),
        )

    def _texts(self, alert: Joined, names: tuple[str, ...]) -> Iterator[str]:
        for name in names:
            for _, live in alert.live:
                if (text := live.annotations.get(name)) and not text.startswith(_FAILED):
                    yield text
        rules = self._rules_of(alert)
        for name in names:
            # Rules that cannot be told apart must agree, or the text might be another rule's.
            templates = {rule.annotations.get(name, "") for rule in rules}
            if len(templates) == 1:
                yield expand(templates.pop(), alert.labels)

    def _rules_of(self, alert: Joined) -> list[Rule]:
        """One name can belong to several rules, such as a page and a ticket. Their fixed labels tell them apart."""
        for position, series in alert.series:
            fitting = [rule for rule in self._rules.get((position, alert.name), ()) if _fits(rule, series.labels)]
            if fitting:
                most = max(len(rule.labels) for rule in fitting)
                return [rule for rule in fitting if len(rule.labels) == most]
        return []


def _fits(rule: Rule, labels: Labels) -> bool:
    return all("{{" in value or labels.get(name, value) == value for name, value in rule.labels.items())


def expand(template: str, labels: Mapping[str, str]) -> str:
    """Fills in the labels of a Go template. Whatever else it would print becomes an ellipsis."""
    parts = _ACTION.split(template)
    texts, actions = parts[::2], parts[1::2]
    printed, depth = [texts[0]], 0
    for marked, text in zip(actions, texts[1:], strict=True):
        action = marked.removeprefix("-").removesuffix("-").strip()
        if marked.startswith("-") and not depth:
            printed[-1] = printed[-1].rstrip()
        if _OPENS_BLOCK.match(action):
            depth += 1
        elif depth:
            depth -= action == "end"
            if not depth:
                printed.append(UNKNOWN)
        elif not _PRINTS_NOTHING.match(action):
            printed.append(_value(action, labels))
        if not depth:
            printed.append(text.lstrip() if marked.endswith("-") else text)
    return "".join(printed) + (UNKNOWN if depth else "")


def _value(action: str, labels: Mapping[str, str]) -> str:
    source, *filters = (stage.strip() for stage in action.split("|"))
    label = _LABEL.fullmatch(source)
    value = labels.get(label[1] or label[2]) if label else None
    if value is None or not _FILTERS.keys() >= set(filters):
        return UNKNOWN
    for name in filters:
        value = _FILTERS[name](value)
    return value
