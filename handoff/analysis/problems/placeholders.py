"""Fills a runbook's placeholders, such as `$POD` and `<namespace>`, from an alert's labels.

A command that is filled in wrongly looks ready to run, so in doubt a placeholder stays as it was written.
"""

import re
from collections.abc import Mapping

from handoff.domain.changes import runbook_key

_PLACEHOLDER = re.compile(
    r"\{\{-? *(?:\$labels|\.Labels|\.CommonLabels)\.(?P<label>\w+) *-?\}\}"
    r"|(?<![\\$])\$(?P<variable>[A-Za-z_]\w*)|(?<![\\$])\$\{(?P<braced>[A-Za-z_]\w*)\}"
    r"|(?<!<)<(?P<angled>[A-Za-z][\w -]{0,40})>"
)
# One word to any shell, quoted or not, and no option.
_SAFE = re.compile(r"(?a)[\w/][\w.:/@+,=-]{0,252}")
_SET_BY_THE_SHELL = ("HOME", "HOSTNAME", "PATH", "PWD", "SHELL", "UID", "USER")
_SHORT_FOR = {
    "ns": "namespace",
    "pvc": "persistentvolumeclaim",
    "pv": "persistentvolume",
    "hpa": "horizontalpodautoscaler",
    "sts": "statefulset",
    "ds": "daemonset",
    "deploy": "deployment",
}
_KUBECTL = re.compile(r"\b(?:kubectl|oc)\b")
_EXPORTER = re.compile(r"kube-state-metrics|kube-rbac-proxy|exporter")
_ABOUT_PLACEHOLDERS = re.compile(r"(?i)\b(?:replac|substitut|variable|placeholder)")


def fill(text: str, block: str, labels: Mapping[str, str]) -> tuple[str, str]:
    """A step's words and its code block."""
    step = f"{text}\n{block}"
    # The reader is told what to put there, which need not be this alert's label.
    is_explained = bool(_ABOUT_PLACEHOLDERS.search(text))
    prose = re.sub(r"`[^`]* [^`]*`", "", text)

    def value(match: re.Match[str]) -> str:
        if name := match["label"]:
            found = labels.get(name)
        elif (is_explained and match[0] in prose) or _is_set(match["variable"] or match["braced"], step):
            found = None
        else:
            name = match["variable"] or match["braced"] or match["angled"]
            found = _label_for(name, match.string[: match.start()], labels, is_kubectl=bool(_KUBECTL.search(step)))
        return found if found and _SAFE.fullmatch(found) else match[0]

    return _PLACEHOLDER.sub(value, text), _PLACEHOLDER.sub(value, block)


def _is_set(variable: str | None, step: str) -> bool:
    setting = rf"(?<![\w-]){variable}=(?!\"?\$\{{?{variable}\b)|(?:\bfor|\bread(?: -r)?|--arg|\bas) \$?{variable}\b"
    return variable is not None and (variable in _SET_BY_THE_SHELL or bool(re.search(setting, step)))


def _label_for(placeholder: str, before: str, labels: Mapping[str, str], *, is_kubectl: bool) -> str | None:
    key = runbook_key(re.sub(r"(?i)^(?:(?:your|my|the|name[ _-]of(?:[ _-]the)?)[ _-])", "", placeholder))
    if key == "name" and is_kubectl:  # in "describe deployment $NAME", the word before says of what
        key = runbook_key(kind[1]).removesuffix("s") if (kind := re.search(r"(\w+)[ /]$", before)) else ""
    kind_of = key.removesuffix("name") or key
    kind_of = _SHORT_FOR.get(kind_of, kind_of)
    by_key = {runbook_key(name): value for name, value in labels.items()}
    # Prometheus puts `exported_` before a label that clashes with its target's.
    names = [f"exported{kind_of}", key, kind_of, f"{kind_of}name"]
    if kind_of == "job" and is_kubectl:  # the label `job` is Prometheus' own
        names = ["jobname"]
    found = next((by_key[name] for name in names if by_key.get(name)), None)
    # These say who measured, and not what is broken.
    if found and kind_of in ("pod", "container", "service") and _EXPORTER.search(found):
        return None
    return None if kind_of == "instance" and labels.get("job") == "kube-state-metrics" else found
