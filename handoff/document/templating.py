"""The Jinja sandbox. Every expression is escaped as Markdown, so forgetting to is not possible."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from jinja2 import FileSystemLoader, StrictUndefined
from jinja2.ext import Extension
from jinja2.lexer import Token, TokenStream
from jinja2.sandbox import SandboxedEnvironment
from markupsafe import Markup

from handoff.document.escape import markdown
from handoff.domain.prose import Piece

# Markdown that is already safe. With autoescape on, Jinja gives the output of macros and super() this type too.
Raw = Markup
# With a name where a block begins, and with none where it ends.
BLOCK_MARK = re.compile("\0block:(\\w*)\0")


class _MarkBlocks(Extension):
    """Makes every block print where it begins and ends, so that each line of the record knows its block."""

    def filter_stream(self, stream: TokenStream) -> Iterator[Token]:
        opened = None
        for token in stream:
            if token.type == "block_begin" and stream.current.test("name:endblock"):
                yield Token(token.lineno, "data", "\0block:\0")
            elif token.type == "block_begin" and stream.current.test("name:block"):
                opened = stream.look().value
            yield token
            if token.type == "block_end" and opened:
                yield Token(token.lineno, "data", f"\0block:{opened}\0")
                opened = None


def environment() -> SandboxedEnvironment:
    return SandboxedEnvironment(
        loader=FileSystemLoader(Path(__file__).parent / "templates"),
        extensions=[_MarkBlocks],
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
