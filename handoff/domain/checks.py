"""The result of looking at one thing: a step of the gate, or a line of `handoff doctor`."""

from typing import Literal, NamedTuple

Status = Literal["ok", "warning", "failed", "skipped"]


class Check(NamedTuple):
    name: str
    status: Status
    detail: str = ""
    remedy: str = ""
