"""Finds, reads and checks the config file."""

import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from handoff.config.fields import VARIABLE, Surroundings
from handoff.config.root import Config
from handoff.domain.errors import SourceError, UsageError
from handoff.system.textfile import read_text

DEFAULT_PATH = Path("handoff.toml")
MAX_CONFIG_BYTES = 2**20
# What pasting from a chat, a wiki or a Windows path leaves in a file.
_PASTED = {
    "[“”‘’]": "Replace its curly quotes with straight ones.",
    "[\u00a0\u202f\u200b]": "Replace its non-breaking or zero-width spaces with plain ones.",
    "(?m)^```": "Remove the code fence around it.",
    r'"[A-Za-z]:\\': "Put a path with backslashes in single quotes.",
}
_SOURCES = ("prometheus", "alertmanager", "deploys", "incidents", "rota")


def load_config(path: Path | None, environ: Mapping[str, str], *, offline: bool = False) -> Config:
    """With no path and no `handoff.toml`, the servers come from PROMETHEUS_URL and ALERTMANAGER_URL."""
    if path is None and not DEFAULT_PATH.exists():
        variables = {"prometheus": "PROMETHEUS_URL", "alertmanager": "ALERTMANAGER_URL"}
        servers = {kind: [{"url": f"${{{name}}}"}] for kind, name in variables.items() if environ.get(name, "").strip()}
        return _validate(servers, "The environment", Surroundings(Path.cwd(), environ))
    path = path or DEFAULT_PATH
    try:
        text = read_text(path, limit=MAX_CONFIG_BYTES)
    except SourceError as error:
        raise UsageError(
            f"The config {path} could not be read ({error})", remedy="Check --config, or write one with `handoff init`."
        ) from error
    return parse_config(text, path, environ, offline=offline)


def parse_config(text: str, path: Path, environ: Mapping[str, str], *, offline: bool = False) -> Config:
    """Checks `text` as if it were the file at `path`. `offline` does without the sources' variables."""
    try:
        table = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        remedy = " ".join(advice for sign, advice in _PASTED.items() if re.search(sign, text))
        raise UsageError(f"{path} is not valid TOML (TOMLDecodeError: {error})", remedy=remedy) from error
    except RecursionError:
        raise UsageError(f"{path} is nested too deeply (RecursionError)") from None
    if offline:
        table = _without_unset_sources(table, environ)
    return _validate(table, str(path), Surroundings(path.absolute().parent, environ))


def _without_unset_sources(table: dict[str, Any], environ: Mapping[str, str]) -> dict[str, Any]:
    unset = {key for key in _SOURCES if not all(environ.get(name) for name in VARIABLE.findall(str(table.get(key))))}
    if "prometheus" in unset:
        unset |= {"slos", "deploys"}  # these may read from it
    return {key: value for key, value in table.items() if key not in unset}


def _validate(table: dict[str, Any], name: str, surroundings: Surroundings) -> Config:
    try:
        return Config.model_validate(table, context=surroundings)
    except ValidationError as error:
        problems = error.errors()
        # A list whose entries were all refused is reported as too short as well.
        causes = [problem for problem in problems if problem["type"] != "too_short"] or problems
        raise UsageError(f"{name} is not a valid config: {'; '.join(map(_explain, causes))}") from None


def _explain(problem: ErrorDetails) -> str:
    place = "".join(f"[{part + 1}]" if isinstance(part, int) else f".{part}" for part in problem["loc"]).lstrip(".")
    message = problem["msg"].removeprefix("Value error, ")
    if problem["type"] == "missing":
        message = "is required"
    elif problem["type"] == "tuple_type":
        message = f"write [[{place}]], with two brackets" if isinstance(problem["input"], dict) else "must be a list"
    return f"{place}: {message}" if place else message
