"""Turns prose into Markdown in which no outside text is markup, while names stay readable and searchable."""

import re
from itertools import groupby
from urllib.parse import quote

from handoff.domain.prose import Piece, Prose, prose
from handoff.domain.text import visible

# What a forge would link, or turn into a mention, a reference or an emoji. Backslashes do not stop that; code does.
_LIVE = re.compile(
    r"(?i)://|www\.|[@`]|[#!][0-9]|(?<![0-9a-z])GH-[0-9]|(?<![0-9a-z]):[a-z0-9_+-]+:|:[a-z_+-][a-z0-9_+-]*:"
)
# An underscore between letters or digits is never emphasis.
_MARKUP = re.compile(r"[\\*\[\]<~]|&(?=#?\w+;)|(?<![^\W_])_|_(?![^\W_])|(?<!\S)#|(?<=\{)[{%]")
# A list, a quotation, a heading's underline, or the second row of a table.
_BLOCK_START = re.compile(r"^([0-9]+(?=[.)](?: |$))|(?=[-+=>|:]))")
_ENTITY = re.compile(r"&(#?\w+);")
_LONGEST_URL = 500


def markdown(text: str | Prose) -> str:
    """One line of inline Markdown, safe anywhere but in a table cell."""
    rendered: list[str] = []
    for is_code, run in groupby(_pieces(prose(text)), key=lambda piece: piece.kind == "code"):
        # Code spans that touch would run together, so they become one.
        for part in [_code_span("".join(p.text for p in run))] if is_code else map(_inline, run):
            if part.startswith("[") and rendered and rendered[-1].endswith("!"):  # would make the link an image
                rendered[-1] = rendered[-1][:-1] + "\\!"
            rendered.append(part)
    return _BLOCK_START.sub(lambda start: start[1] + "\\", "".join(rendered).strip())


def cell(text: str | Prose) -> str:
    """For a table, where a pipe ends the cell even inside a code span."""
    line = markdown(text)
    return (line[1:] if line.startswith("\\|") else line).replace("|", "\\|")


def safe_url(url: str) -> str | None:
    """A web address or a relative path, fit for a link's target. None for any other scheme."""
    url = visible(url).strip()
    is_web = re.match(r"(?i)https?://[^/\s]", url)
    if not url or len(url) > _LONGEST_URL or not (is_web or re.fullmatch(r"[^:/\\][^:]*", url)):
        return None
    # Markdown reads entities in a target, and "javascript&colon;" is no relative path.
    return _ENTITY.sub(r"&\1%3B", quote(url, safe="/:?#@!&=+,;%~"))


def _pieces(text: Prose) -> list[Piece]:
    """Tidies white space, and moves the words that would come alive into code spans."""
    pieces: list[Piece] = []
    linked = (p if p.kind != "link" or safe_url(p.url) else Piece("words", p.text) for p in text)
    for is_words, run in groupby(linked, key=lambda piece: piece.kind == "words"):
        if not is_words:
            pieces += (piece._replace(text=_exact(piece.text) or "\ufffd") for piece in run)
            continue
        words = visible(re.sub(r"\s+", " ", "".join(piece.text for piece in run)))
        for word in re.findall(r" +|[^ ]+", words):
            pieces += _quarantine(word) if _LIVE.search(word) else [Piece("words", word)]
    return [piece for piece in pieces if piece.text]


def _exact(text: str) -> str:
    """On one line, but with its runs of spaces, which matter in a command."""
    return visible(re.sub(r"[^\S ]+", " ", text)).strip()


def _quarantine(word: str) -> list[Piece]:
    opening = word[: len(word) - len(word.lstrip("“(\"'"))]
    core = word[len(opening) :].rstrip("”)\"'.,;!?")
    return [Piece("words", opening), Piece("code", core), Piece("words", word[len(opening) + len(core) :])]


def _inline(piece: Piece) -> str:
    # GitHub reads $...$ as maths even after a backslash, and documents this span for a literal sign.
    text = _MARKUP.sub(r"\\\g<0>", piece.text).replace("$", "<span>$</span>")
    if piece.kind == "words":
        return text
    label = text.replace("`", "\\`")
    return f"[{label}]({safe_url(piece.url)})"


def _code_span(text: str) -> str:
    fence = "`" * (max(map(len, re.findall("`+", text)), default=0) + 1)
    padding = " " if "`" in (text[0], text[-1]) else ""
    return f"{fence}{padding}{text}{padding}{fence}"
