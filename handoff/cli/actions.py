"""Hands a command's result to GitHub Actions, as step outputs and a job summary."""

import logging
from collections.abc import Mapping
from pathlib import Path

from handoff.cli.app import App
from handoff.domain.errors import describe
from handoff.domain.text import one_line, visible

log = logging.getLogger(__name__)

# The runner drops the whole of a step's summary once it is over 1 MiB.
MAX_SUMMARY_BYTES = 1_000_000
_CUT = "\n\nThe rest is left out: it is too long for a job summary."


def report(app: App, outputs: Mapping[str, str], summary_markdown: str) -> None:
    """Does nothing outside a workflow. The work is done by now, so a failure here is only a warning."""
    # A line break in a value would start a second output.
    _append(app, "GITHUB_OUTPUT", "".join(f"{name}={one_line(value)}\n" for name, value in outputs.items()))
    if summary_markdown.strip():
        _append(app, "GITHUB_STEP_SUMMARY", f"{_fitted(visible(summary_markdown).rstrip())}\n\n")


def _fitted(markdown: str) -> str:
    data = markdown.encode()
    if len(data) <= MAX_SUMMARY_BYTES:
        return markdown
    # Whole lines only: half a code span would bring the text in it to life.
    return data[:MAX_SUMMARY_BYTES].rpartition(b"\n")[0].decode() + _CUT


def _append(app: App, variable: str, text: str) -> None:
    if not (text and (path := app.environ.get(variable))):
        return
    try:
        with Path(path).open("a", encoding="utf-8", newline="\n") as file:
            file.write(text)
    except OSError as error:
        log.warning("The workflow was not told the result: %s could not be written (%s).", variable, describe(error))
