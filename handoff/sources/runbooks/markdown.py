"""A runbook's Markdown as blocks and plain words, without what only a site generator understands."""

import re
from collections.abc import Sequence

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode

from handoff.domain.text import one_line

Blocks = Sequence[SyntaxTreeNode]

_MARKDOWN = MarkdownIt("commonmark").enable(["table", "strikethrough"])
_FRONT_MATTER = re.compile(r"(?s)\A(---|\+\+\+)[ \t]*\n.*?\n\1[ \t]*(?:\n|\Z)")
# Hugo's {{< ref "a.md" >}} and {{% note %}}, and Jekyll's {% link a.md %}.
_SHORTCODE = r"(?:\{\{[<%][^{}\n]{0,300}[>%]\}\}|\{%[^{}\n]{0,300}%\})"
_HIGHLIGHT = re.compile(r"(?m)^([ \t]*)\{(?:\{[<%]|%) *(?:/|end)?highlight\b *(\w*)[^{}\n]{0,300}\}\}?[ \t]*$")
# To the parser, the end of "drain <node>" is a tag too.
_TAG = re.compile(r"(?i)<!--|</?(?:a|b|i|u|em|strong|span|code|tt|kbd|sub|sup|br|p|img|details|summary)(?:\s|/?>)")


def parse(markdown: str) -> Blocks:
    text = _HIGHLIGHT.sub(r"\1```\2", _FRONT_MATTER.sub("", markdown))
    text = re.sub(rf"\]\({_SHORTCODE}", "](.", text)
    text = re.sub(rf"(?m)^[ \t]*{_SHORTCODE}[ \t]*$", "", text)
    # Within a line it stands for words that only the site knows.
    text = re.sub(_SHORTCODE, "…", text)
    return SyntaxTreeNode(_MARKDOWN.parse(text)).children


def section(blocks: Blocks, position: int) -> Blocks:
    """What stands under a heading, with its subsections."""
    level = blocks[position].tag
    ends = (n for n in range(position + 1, len(blocks)) if blocks[n].type == "heading" and blocks[n].tag <= level)
    return blocks[position + 1 : next(ends, len(blocks))]


def words(node: SyntaxTreeNode, *, links: bool = True) -> str:
    """One line, with only code spans as markup. What is struck out is left out."""

    def piece(node: SyntaxTreeNode) -> str:
        if node.type == "code_inline":
            return "…" if "`" in node.content else f"`{node.content}`"
        if node.type == "html_inline" and _TAG.match(node.content):
            return "\n" if node.content.lower().startswith("<br") else ""
        if node.type in ("text", "html_inline"):
            return node.content.replace("`", "'")
        if node.type in ("s", "image") or (node.type == "link" and not links):
            return ""
        return " " if node.type.endswith("break") else "".join(map(piece, node.children))

    # A line that ends in <br> without punctuation is a title, and would run into the next.
    return one_line(re.sub(r"(?<=[\w`]) *\n(?=\s*\S)", ": ", piece(node)))
