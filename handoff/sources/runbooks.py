"""Runbooks from a folder of the on-call repository: a Markdown file for each alert name, and its first step."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode

from handoff.config.changes import RunbookSettings
from handoff.config.job import Job
from handoff.domain.changes import Runbook
from handoff.domain.errors import SourceError, describe
from handoff.domain.evidence import Collected, Gap
from handoff.domain.shifts import Window
from handoff.domain.text import one_line
from handoff.system.textfile import read_text

MAX_RUNBOOKS = 5000
MAX_RUNBOOK_BYTES = 2**20
LONGEST_STEP = 240

_MARKDOWN = MarkdownIt("commonmark").enable("table")
_FRONT_MATTER = re.compile(r"(?s)\A(---|\+\+\+)[ \t]*\n.*?\n\1[ \t]*(?:\n|\Z)")
_DOING = re.compile(
    r"(?i)\b(?:steps?|what to do|first|actions?|triage|respon[sd]|diagnos|investigat|troubleshoot|mitigat|remedia"
    r"|resol|fix|procedure|playbook|checklist|if it pages)"
)
_LISTS = ("ordered_list", "bullet_list")
_CODE = ("fence", "code_block")


def read(settings: RunbookSettings, window: Window, job: Job) -> Collected:
    folder, repository = settings.directory.resolve(), job.config.repository
    if not folder.is_dir():
        raise SourceError(
            "FileNotFoundError",
            f"there is no folder {settings.directory.name}",
            remedy="Check runbooks.directory, and that the checkout includes it.",
        )
    if not folder.is_relative_to(repository):
        raise SourceError("NotConfigured", "runbooks.directory lies outside the repository, where no link can lead")
    files = sorted(islice(_files(folder, repository), MAX_RUNBOOKS + 1))
    errors = [f"TooMany: only {MAX_RUNBOOKS:,} runbooks were read"] if len(files) > MAX_RUNBOOKS else []
    runbooks = []
    for file in files[:MAX_RUNBOOKS]:
        try:
            # Redacted before it is shortened: half a credential would not be recognised.
            step = first_step(job.redactor.text(read_text(file, limit=MAX_RUNBOOK_BYTES)))
        except SourceError as error:
            step = ""  # the link still helps
            errors.append(describe(error))
        alert = file.parent.name if _is_index(file) else file.stem
        runbooks.append(Runbook(alert=alert, path=file.relative_to(repository).as_posix(), first_step=step))
    gaps = (Gap(source="runbooks", topic="runbooks", error=error, partial=True) for error in errors[:3])
    return Collected(runbooks=tuple(runbooks), gaps=tuple(gaps))


def first_step(markdown: str) -> str:
    """One line, with only code spans as markup. Empty where the file describes the alert and gives no step."""
    blocks = SyntaxTreeNode(_MARKDOWN.parse(_FRONT_MATTER.sub("", markdown))).children
    headings = [position for position, block in enumerate(blocks) if block.type == "heading"]
    sections = [position for position in headings if position or blocks[position].tag != "h1"]  # all but the title
    for position in sections:
        if _DOING.search(_words(blocks[position])) and (step := _step(_section(blocks, position))):
            return step
    numbered = [block for block in blocks if block.type == "ordered_list"]
    return _step(numbered[:1] or (() if sections else blocks[len(headings) :]))


def _files(folder: Path, repository: Path) -> Iterator[Path]:
    for file in folder.rglob("*"):
        markdown = file.suffix.lower() in (".md", ".markdown") and not (_is_index(file) and file.parent == folder)
        hidden = any(part.startswith(".") for part in file.relative_to(folder).parts)
        # A symbolic link must not bring a file from elsewhere on the machine into a commit.
        if markdown and not hidden and file.is_file() and file.resolve().is_relative_to(repository):
            yield file


def _is_index(file: Path) -> bool:
    return file.stem.lower() in ("readme", "index", "_index")


def _section(blocks: Sequence[SyntaxTreeNode], position: int) -> list[SyntaxTreeNode]:
    """What stands under a heading, with its subsections."""
    level = blocks[position].tag
    ends = (n for n in range(position + 1, len(blocks)) if blocks[n].type == "heading" and blocks[n].tag <= level)
    return list(blocks[position + 1 : next(ends, len(blocks))])


def _step(blocks: Sequence[SyntaxTreeNode]) -> str:
    """The first list's first item, or else the first paragraph; with the command that it leads up to."""
    blocks = [block for block in blocks if block.type in ("paragraph", "heading", *_LISTS, *_CODE)]
    if not blocks:
        return ""
    first, following = blocks[0], blocks[1] if len(blocks) > 1 else None
    if first.type in _LISTS:
        return _step(first.children[0].children)
    if first.type in _CODE:
        return _command(first)
    words = re.sub(r"^\[[ xX]\] ", "", _words(first))
    if first.type == "heading" and not re.match(r"(?i)(?:step )?[0-9]+[.:)] ", words):
        return _step(blocks[1:])
    if following and following.type == "ordered_list":  # the words only introduce the steps
        return _step([following])
    words = re.sub(r"(?i)^(?:step )?[0-9]+[.:)] ", "", words)
    command = _command(following) if following and following.type in _CODE else ""
    if following and following.type == "bullet_list" and words.endswith(":"):
        command = _step([following])
    whole = f"{words} {command}".strip()
    return whole if len(whole) <= LONGEST_STEP else _shortened(words)


def _command(block: SyntaxTreeNode) -> str:
    """Only a command that fits on one line: part of a script could do harm."""
    lines = [line.strip() for line in re.sub(r"\s*\\\n\s*", " ", block.content).splitlines()]
    lines = [line.removeprefix("$ ") for line in lines if line and not line.startswith("#")]
    return f"`{lines[0]}`" if len(lines) == 1 and "`" not in lines[0] and len(lines[0]) < LONGEST_STEP else ""


def _words(block: SyntaxTreeNode) -> str:
    def piece(node: SyntaxTreeNode) -> str:
        if node.type == "code_inline":
            return "…" if "`" in node.content else f"`{node.content}`"
        return node.content.replace("`", "'") if node.type == "text" else " " if node.type.endswith("break") else ""

    return one_line("".join(map(piece, block.walk())))


def _shortened(words: str) -> str:
    """Never in the middle of a code span."""
    short = one_line(words, LONGEST_STEP)
    return f"{short.rpartition('`')[0].rstrip()} …".lstrip() if short.count("`") % 2 else short
