"""The Jinja sandbox. Every expression is escaped as Markdown, so forgetting to is not possible."""

from pathlib import Path
from typing import Any

from jinja2 import FileSystemLoader, StrictUndefined
from jinja2.sandbox import SandboxedEnvironment
from markupsafe import Markup

from handoff.document.escape import markdown
from handoff.domain.prose import Piece

# Markdown that is already safe. With autoescape on, Jinja gives the output of macros and super() this type too.
Raw = Markup


def environment() -> SandboxedEnvironment:
    return SandboxedEnvironment(
        loader=FileSystemLoader(Path(__file__).parent / "templates"),
        autoescape=True,
        finalize=_escape,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )


def _escape(value: Any) -> Markup:
    if value is None:
        return Raw()
    if hasattr(value, "__html__"):
        return Raw(value)
    is_prose = isinstance(value, tuple) and all(isinstance(piece, Piece) for piece in value)
    return Raw(markdown(value if is_prose else str(value)))
