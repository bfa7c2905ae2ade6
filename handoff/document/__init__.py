"""Turns findings and what a composer wrote into the handoff's Markdown."""

from functools import cache
from pathlib import Path

from jinja2 import Template

from handoff.document.page import Page
from handoff.document.phrases import Phrases
from handoff.document.rows import separate
from handoff.document.templating import environment
from handoff.domain.errors import UsageError, describe
from handoff.domain.findings import Findings
from handoff.domain.handoff import Composition, Handoff
from handoff.system.textfile import read_text

# GitHub folds a diff away at 20 KB. Some room is left for what people add.
MAX_BYTES = 18_000
_ROOMS = (40, 20, 10, 3)


def render(findings: Findings, composition: Composition, template: Path | None = None) -> Handoff:
    """As much detail as fits. Names of firing alerts and expiring silences, and people's words, stay even if not."""
    say = Phrases(findings)
    for room in _ROOMS:
        markdown, lines = separate(_fill(template, Page(say, composition, room)))
        if len(markdown.encode()) <= MAX_BYTES:
            break
    return Handoff(findings=findings, composition=composition, markdown=markdown, lines=lines)


@cache
def _standard() -> Template:
    return environment().get_template("handoff.md.j2")


def _fill(template: Path | None, page: Page) -> str:
    if template is None:
        return _standard().render(page=page)
    try:
        source = '{% extends "handoff.md.j2" %}' + read_text(template, limit=2**20)
        return _standard().environment.from_string(source).render(page=page)
    except Exception as error:  # a template can raise anything
        raise UsageError(
            f"The template {template.name} could not be used ({describe(error)})",
            remedy="Mend it, or take `template` out of the config.",
        ) from error
