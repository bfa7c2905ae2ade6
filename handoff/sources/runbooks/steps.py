"""The first thing that a runbook says to do. Where that cannot be quoted whole there is no step, and the link must do.

The words that tell an instruction from a description are English. In another language, the first text under a heading
such as "Diagnose" or "处理" is taken as it stands.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from markdown_it.tree import SyntaxTreeNode

from handoff.sources.runbooks.commands import commands, only_set_variables, single
from handoff.sources.runbooks.markdown import Blocks, section, words

LONGEST_WORDS = 300
LONGEST_COMMAND = 240
MOST_LINES = 8
LONGEST_BLOCK = 600

DOING = re.compile(
    r"(?i)\b(?:steps?|what to do|first|actions?|triage|respon(?:se\b|d)|diagnos|investigat|troubleshoot|debug|mitigat"
    r"|remedia|resol[uv](?!er)|solution|fix|procedure|playbook|checklist|if it pages|schritte|maßnahmen|behebung)"
    r"|处理|排查|步骤|解决|诊断|対応|手順"
)
_VERBS = (
    "ask|check|verify|confirm|ensure|make sure|determine|identify|find|look|inspect|examine|review|investigate|run"
    "|execute|open|log ?in|ssh|connect|navigate|go to|click|list|get|obtain|query|view|read|search|study|compare"
    "|use|try|start|stop|restart|drain|scale|increase|decrease|reduce|raise|delete|remove|add|set|roll|revert|wait"
    "|call|page|contact|escalate|follow|describe|discover|gather|collect|locate|analy[sz]e|monitor|fix|resolve|ignore"
    "|note the|do not"
)
_INSTRUCTION = re.compile(
    rf"(?i)(?:^|[,:;] |\b(?:please|first|then|you (?:can|should|must|need to|have to)|(?:is|recommended|need) to) )"
    rf"(?:{_VERBS})\b(?!:)|\byou (?:can|should|must|need to)\b|\bcan be (?:used to|checked)\b|\bstarting point\b"
    r"|\b(?:check|verify) (?:the|your|if|whether|that)\b"
)
_DESCRIPTION = re.compile(
    r"(?i)(?:the|this|these|that|it|its|there|a|an|no|usual(?:ly)?|most|some(?:times)?|here|following|for example"
    r"|examples?|note|alerts?|when|\w{4,}ing)\b|[^,:]*?\b(?:is|are|was|has|will|may|might|can|could|should)\b"
)
_UNWRITTEN = re.compile(
    r"(?i)\W*(?:(?:TODO|TBD|TBA|FIXME|WIP)\b.*|to be (?:added|written|done)|coming soon|n/?a|none|待补充)?\W*"
)
_POINTER = re.compile(
    r"(?i)\W*(?:$|\w+:\W*$|(?:please )?(?:see|refer to|same as|more info\w*|for more)\b|.*\bmoved to\b)"
)
_ANNOUNCES_OUTPUT = re.compile(
    r"(?i)\b(?:output|sample|looks? like|(?:thing|message|error|log|line)s? (?:like|such as|similar))\b[^.]*[.:]?$"
)
_EXAMPLE = re.compile(r"(?i)[,.]? (?:as (?:shown )?in the following \w+|for (?:example|instance)|e\.g\.|like this):$")
_ANNOUNCES_COMMAND = re.compile(r"(?i)\bfollowing (?:\w+ )?(?:commands?|quer(?:y|ies)|script)\b|\bcommands? below\b")
_NUMBER = re.compile(r"(?i)(?:step )?[0-9]+[.:)] ")
_SENTENCE_END = re.compile(r"(?<!e\.g\.)(?<!i\.e\.)(?<=[.!?]) (?=[A-Z`])|(?<=[。！？])")
_CODE_SPAN = re.compile(r"`[^`]*`")
_LISTS = ("ordered_list", "bullet_list")
_CODE = ("fence", "code_block")
_COLONS = (":", "：")


class Step(NamedTuple):
    text: str = ""  # one line, with only code spans as markup
    block: str = ""


class _Passage(NamedTuple):
    """Words, with the code or the list that directly follows them."""

    text: str
    code: SyntaxTreeNode | None = None
    items: SyntaxTreeNode | None = None
    points_away: bool = False
    is_listed: bool = False  # an item under a line such as "Usual causes:"


def first_step(blocks: Blocks) -> Step:
    """`blocks` are a runbook, or one alert's section of it."""
    if blocks and blocks[0].tag == "h1":
        blocks = blocks[1:]
    for position, block in enumerate(blocks):
        if block.type == "heading" and DOING.search(words(block)):
            found = _first(section(blocks, position))
        elif _is_label(block):
            found = _first(_until_heading(blocks[position + 1 :]))
        else:
            continue
        if found is not None:
            return found
    numbered = [block for block in blocks if block.type == "ordered_list"]
    if any(block.type == "heading" for block in blocks):
        return _first(numbered[:1]) or Step()
    return _first(blocks) or Step()


def _is_label(block: SyntaxTreeNode) -> bool:
    """A line that serves as a heading, such as "How to **fix** it:"."""
    text = words(block) if block.type == "paragraph" else ""
    is_bold = bool(text) and all(n.type == "strong" or not n.content for n in block.children[0].children)
    is_short = len(text.split()) <= 5 and not _instructs(text)
    return is_short and (is_bold or text.endswith(_COLONS)) and bool(DOING.search(text))


def _until_heading(blocks: Blocks) -> Blocks:
    return blocks[: next((n for n, block in enumerate(blocks) if block.type == "heading"), len(blocks))]


def _first(blocks: Blocks) -> Step | None:
    """None: nothing here is a step. An empty step: there is one, or one is pointed to, but it cannot be quoted."""
    prepared: list[str] = []
    fallback = None
    for passage in _passages(blocks):
        text = passage.text
        is_output = bool(_ANNOUNCES_OUTPUT.search(_CODE_SPAN.sub("", text))) and not _instructs(_sentences(text)[-1])
        lines = commands(passage.code, announced_as_output=is_output) if passage.code else []
        if text and _UNWRITTEN.fullmatch(text):
            continue
        if only_set_variables(lines):  # of no use by itself, but the next command needs it
            prepared += lines
            fallback = fallback or _with_code(text, lines)
        elif lines:
            return _with_code(text, prepared + lines)
        elif passage.points_away:
            fallback = fallback or Step()
        elif _is_step(passage) and not (passage.items and _only_introduces(passage)):
            return _without_code(passage)
    return fallback


def _passages(blocks: Blocks, *, is_listed: bool = False) -> Iterator[_Passage]:
    """In the order of reading, through lists and subsections. Tables and quotations are asides."""
    blocks = [block for block in blocks if block.type in ("paragraph", "heading", *_LISTS, *_CODE)]
    introduced = None
    for position, block in enumerate(blocks):
        following = blocks[position + 1] if position + 1 < len(blocks) else None
        code = following if following and following.type in _CODE else None
        if block.type in _LISTS:
            # A fence that is not indented ends the list, though it belongs to the last item.
            listed = is_listed or (block.type == "bullet_list" and position > 0 and _lists_facts(blocks[position - 1]))
            for item in block.children:
                last = [code] if code and item is block.children[-1] else []
                yield from _passages([*item.children, *last], is_listed=listed)
            introduced = code
        elif block.type in _CODE:
            if block is not introduced:
                yield _Passage("", block)
        else:
            text = re.sub(r"^\[[ xX]\] ", "", words(block))
            number = _NUMBER.match(text)
            if block.type == "paragraph" or number or code:
                introduced = code
                items = following if following and following.type in _LISTS else None
                yield _Passage(text[number.end() if number else 0 :], code, items, _points_away(block), is_listed)


def _points_away(block: SyntaxTreeNode) -> bool:
    """Such as "See [the other runbook](…)", which says nothing once its link is gone."""
    has_link = any(node.type == "link" for node in block.walk()) or "…" in words(block)
    return has_link and not _instructs(words(block)) and bool(_POINTER.match(words(block, links=False)))


def _lists_facts(block: SyntaxTreeNode) -> bool:
    text = words(block) if block.type == "paragraph" else ""
    return text.endswith(":") and _describes(text) and not DOING.search(text)


def _is_step(passage: _Passage) -> bool:
    text = passage.text
    if not any(map(str.isalnum, text)):
        return False
    return _instructs(text) or not (passage.is_listed or _describes(text))


def _describes(text: str) -> bool:
    return not _instructs(text) and bool(_DESCRIPTION.match(_CODE_SPAN.sub("x", text)))


def _instructs(text: str) -> bool:
    return any(_INSTRUCTION.search(_CODE_SPAN.sub("x", sentence)) for sentence in _sentences(text))


def _only_introduces(passage: _Passage) -> bool:
    """Such as "Do these in order:", or "Causes:". The list's own items are looked at next."""
    is_numbered = passage.items is not None and passage.items.type == "ordered_list"
    has_colon = passage.text.endswith(_COLONS)
    is_title = len(passage.text.split()) <= 3
    return (is_numbered and has_colon) or ((is_numbered or has_colon or is_title) and not _instructs(passage.text))


def _with_code(text: str, lines: list[str]) -> Step:
    text, whole = _shortened(text)
    if not whole:  # the words that were cut may be a warning about the command
        return Step(text)
    command, block = single(lines), "\n".join(lines)
    if command and len(command) <= LONGEST_COMMAND and "`" not in command:
        return Step(f"{text} `{command}`".strip())
    if len(lines) <= MOST_LINES and len(block) <= LONGEST_BLOCK:
        return Step(text, block)
    return Step()  # part of a script could do harm


def _without_code(passage: _Passage) -> Step:
    text = passage.text
    if "…" in text:  # part of it could not be shown
        return Step()
    if passage.items and text.endswith(_COLONS):
        items = list(_passages([passage.items]))
        listed = f"{text} {'; '.join(item.text.rstrip('.;,') for item in items)}"
        if items and items[0].code and (lines := commands(items[0].code, announced_as_output=False)):
            return _with_code(f"{text} {items[0].text}", lines)
        if len(listed) <= LONGEST_WORDS and not any(item.code or item.items for item in items):
            return Step(listed.rstrip(": "))
        text = f"{text} {items[0].text}" if items else text
    text = _EXAMPLE.sub(".", text)
    if text.endswith(_COLONS):  # what it announces is not quoted
        text = _joined(_sentences(text)[:-1])
        text = text if _instructs(text) else ""
    text = _shortened(text)[0]
    return Step("" if _ANNOUNCES_COMMAND.search(text) else text)


def _shortened(text: str) -> tuple[str, bool]:
    """Whole sentences from the first instruction on, and whether they reach the end of the text."""
    sentences = _sentences(text)
    if len(text) > LONGEST_WORDS:
        sentences = sentences[next((n for n, sentence in enumerate(sentences) if _instructs(sentence)), 0) :]
    kept: list[str] = []
    for sentence in sentences:
        if len(_joined([*kept, sentence])) > LONGEST_WORDS:
            return (f"{_joined(kept)} …" if kept else ""), False
        kept.append(sentence)
    return _joined(kept), True


def _sentences(text: str) -> list[str]:
    masked = _CODE_SPAN.sub(lambda span: "`" * len(span[0]), text)
    starts = [0, *(end.end() for end in _SENTENCE_END.finditer(masked) if end.end() < len(text))]
    return [text[start:end] for start, end in zip(starts, [*starts[1:], len(text)], strict=True)]


def _joined(sentences: list[str]) -> str:
    return "".join(sentences).strip()
