"""Takes credentials out of text before it reaches a prompt, a log or a commit."""

import re
from collections.abc import Iterable
from typing import Any, TypeVar

from pydantic import BaseModel

MASK = "[redacted]"
T = TypeVar("T")

# Shorter values, such as "admin", would be struck out of ordinary words.
_SHORTEST_SECRET = 6

_SECRET_NAME = (
    r"pass(?:word|wd|phrase)|pwd|secret|token|(?:api|access|private|secret|routing|account)[_-]?key|signature|sig"
)
_VALUE = r"""(?:"[^"\n]+"|'[^'\n]+'|[^\s"'`&;,]+)"""

# The first group of each pattern is the context, which stays.
_PATTERNS = [
    re.compile(pattern)
    for pattern in (
        r"(?s)()-----BEGIN [A-Z ]{0,30}PRIVATE KEY-----.*?(?:-----END [A-Z ]{0,30}PRIVATE KEY-----|\Z)",
        r"(://[^\s:/@]{0,256}:)[^\s/]{1,512}(?=@)",
        r"(?i)(hooks\.slack\.com/(?:services|workflows|triggers)/|discord(?:app)?\.com/api/webhooks/)[\w/-]+",
        r"(?i)(\bauthorization[\"']?\s{0,3}[:=]\s{0,3}[\"']?(?:bearer|basic|token|geniekey)\s{1,3})[\w.~+/=-]+",
        r"(?i)(\bbearer\s{1,3})(?=[\w.~+/=-]{0,64}[0-9]|[\w.~+/=-]{20})[\w.~+/=-]{8,}",
        rf"(?i)((?<![a-z])(?:pg|db|mysql|client|auth|access|api)?(?:{_SECRET_NAME})=(?!~)){_VALUE}",
        rf"(?i)([\"'][\w-]{{0,32}}(?:{_SECRET_NAME})[\"']\s{{0,3}}:\s{{0,3}}[\"'])[^\"'\n]+",
        r"(?i)((?:password|passwd|api[_-]?key|secret[_-]?key|token):\s{1,3})(?=[^\s]{0,64}[0-9])[^\s\"'`,;]{6,}",
        r"()(?<![A-Za-z0-9])(?:"
        r"gh[pousr]_[A-Za-z0-9]{20,}|github_pat_\w{20,}|glpat-[\w-]{20,}"
        r"|sk-ant-[\w-]{10,}|sk-(?:proj-[\w-]{20,}|[A-Za-z0-9]{32,})|[sr]k_(?:live|test)_\w{16,}"
        r"|xox[a-z]-[\w-]{10,}|xapp-[\w-]{10,}|(?:AKIA|ASIA)[A-Z0-9]{16}|AIza[\w-]{35}|ya29\.[\w-]{20,}"
        r"|gl(?:sa|c)_[\w+/=]{20,}|npm_[A-Za-z0-9]{36}|pypi-AgE[\w-]{20,}|hf_[A-Za-z0-9]{30,}|hv[sb]\.[\w-]{20,}"
        r"|SG\.[\w-]{16,}\.[\w-]{16,}|dop_v1_[a-f0-9]{64}|eyJ[\w-]{8,4096}\.[\w-]{8,}\.[\w-]*)",
    )
]
_SECRET_KEY = re.compile(r"(?i)(?:^|[_.-])(?:password|passwd|api_?key|(?:access|auth|api)_token|client_secret)$")


class Redactor:
    def __init__(self, secrets: Iterable[str] = (), patterns: Iterable[re.Pattern[str]] = ()) -> None:
        """`secrets` are our own credentials; `patterns` are the team's additions to the usual ones."""
        self._secrets = sorted({s for s in secrets if len(s) >= _SHORTEST_SECRET}, key=len, reverse=True)
        self._patterns = tuple(patterns)
        self._seen: dict[str, str] = {}

    def text(self, text: str) -> str:
        if (known := self._seen.get(text)) is not None:
            return known
        # JSON can spell half a surrogate pair, which no file or request could then hold.
        clean = text if text.isascii() else text.encode(errors="replace").decode()
        for secret in self._secrets:
            clean = clean.replace(secret, MASK)
        for pattern in _PATTERNS:
            clean = pattern.sub(_mask, clean)
        for pattern in self._patterns:
            clean = pattern.sub(MASK, clean)
        self._seen[text] = clean
        return clean

    def facts(self, value: T) -> T:
        """The same facts, with every string in them redacted."""
        result: T = self._walk(value)
        return result

    def _walk(self, value: Any) -> Any:
        if isinstance(value, str):
            return self.text(value)
        if isinstance(value, dict):
            return {self._walk(key): self._entry(key, item) for key, item in value.items()}
        if type(value) in (tuple, list):  # not the named tuples, which hold only times
            return type(value)(map(self._walk, value))
        if isinstance(value, BaseModel):
            fields = ((name, getattr(value, name)) for name in type(value).model_fields)
            changed = {name: new for name, old in fields if (new := self._walk(old)) != old}
            return value.model_copy(update=changed) if changed else value
        return value

    def _entry(self, key: Any, item: Any) -> Any:
        return MASK if isinstance(item, str) and isinstance(key, str) and _SECRET_KEY.search(key) else self._walk(item)


def _mask(match: re.Match[str]) -> str:
    return match[1] + MASK
