"""Prints a known `$value` into an annotation, as Prometheus would have.

https://prometheus.io/docs/prometheus/latest/configuration/template_reference/
"""

import re
from collections.abc import Callable

_ACTION = re.compile(r"\{\{(-?)([^{}]*?)(-?)\}\}")
_VALUE = r"(?:\$value|\$\.Value)"
_FUNCTION = r'(humanize\w*|printf\s+"[^"\\]*")'
_SHAPES = re.compile(rf"\s*(?:{_VALUE}(?:\s*\|\s*{_FUNCTION})?|{_FUNCTION}\s+{_VALUE})\s*")
_LAYOUT = re.compile(r'printf\s+"((?:[^%]|%%)*%\d?(?:\.\d)?[fge](?:[^%]|%%)*)"')


def with_value(template: str, value: float) -> str:
    """Any other use of `$value` is left as it is, and so stays unknown."""

    def printed(action: re.Match[str]) -> str:
        found = _SHAPES.fullmatch(action[2])
        text = found and _print(found[1] or found[2] or "", value)
        return f'{{{{{action[1]} "{text}" {action[3]}}}}}' if text else action[0]

    return _ACTION.sub(printed, template)


def _print(function: str, value: float) -> str | None:
    if layout := _LAYOUT.fullmatch(function):
        return layout[1] % value
    return _FUNCTIONS[function](value) if function in _FUNCTIONS else None


def _prefixed(value: float, base: int, prefixes: tuple[str, ...]) -> str:
    for prefix in prefixes:
        if abs(value) < base or prefix == prefixes[-1]:
            break
        value /= base
    return f"{value:.4g}{prefix}"


def _humanize(value: float) -> str:
    if 0 < abs(value) < 1:
        return _prefixed(value * 1e9, 1000, ("n", "u", "m"))
    return _prefixed(value, 1000, ("", "k", "M", "G", "T", "P", "E"))


def _duration(seconds: float) -> str:
    if abs(seconds) < 60:
        return f"{_humanize(seconds)}s"
    whole = int(abs(seconds))
    parts = f"{whole // 86_400}d {whole // 3600 % 24}h {whole // 60 % 60}m {whole % 60}s"
    return "-" * (seconds < 0) + re.sub(r"^(?:0[dh] )+", "", parts)


_FUNCTIONS: dict[str, Callable[[float], str]] = {
    "": lambda value: f"{value:.15g}",
    "humanize": _humanize,
    "humanize1024": lambda value: _prefixed(value, 1024, ("", "ki", "Mi", "Gi", "Ti", "Pi", "Ei")),
    "humanizeDuration": _duration,
    "humanizePercentage": lambda value: f"{value * 100:.4g}%",
}
