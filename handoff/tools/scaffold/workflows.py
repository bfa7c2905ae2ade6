"""Writes a team's three workflows, and reads back those that a repository has."""

import logging
import posixpath
import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

import yaml

from handoff.config import DEFAULT_PATH
from handoff.domain.errors import SourceError, UsageError
from handoff.system.textfile import read_text
from handoff.tools.scaffold.crons import Cron, crons_for
from handoff.tools.scaffold.rendering import render
from handoff.tools.scaffold.team import Team

log = logging.getLogger(__name__)

HOSTED_RUNNER = "ubuntu-latest"
VENDORED = "./.github/actions/handoff"
_GITHUB, _GITEA = ".github/workflows", ".gitea/workflows"
_NAMES = ("handoff", "handoff-merged", "handoff-comment")
# Gitea also takes a whole address.
_ACTION = re.compile(r"\./[\w./-]*|(?:https?://[\w.:-]+/)?[\w.-]+/[\w./-]+@[\w./-]+")
# Digits alone may be a tag, such as a date.
_SHORT_COMMIT = re.compile(r"@(?![0-9]+$)[0-9a-f]{7,39}$")


@dataclass(frozen=True)
class Options:
    """What a workflow needs that the config does not say."""

    action: str  # the value of `uses:`
    runner: Any = HOSTED_RUNNER  # the value of `runs-on:`
    use_model: bool = True


@dataclass(frozen=True)
class Installed:
    """A step of a workflow in the repository that runs the Action."""

    path: str  # of the workflow, from the repository's root
    config_path: str
    command: str  # merged, run, or comment for a run that only comments start
    options: Options
    crons: tuple[Cron, ...]
    variables: frozenset[str]
    condition: str  # the job's `if:`
    paths: tuple[str, ...]  # of the pull requests that start the workflow; empty for any


def workflows_for(team: Team, options: Options, now: datetime) -> dict[str, str]:
    """Each workflow's text, by its path from the repository's root."""
    config = team.config
    _check(team, options)
    suffix = f"-{config.team}" if config.team and not team.is_first else ""
    gitea = config.publish.forge == "gitea"
    provider = config.model.provider
    values = {
        "options": options,
        "gitea": gitea,
        "name": f"Handoff {config.team}" if config.team else "Handoff",
        "slug": f"handoff-{config.team}" if config.team else "handoff",
        "again": command_line("init --force", team),
        "config_path": "" if team.is_first else team.config_path,
        "crons": crons_for(config.schedule, now),
        "secrets": list(team.secrets),
        "model_secrets": [name for name in model_secrets(team, options) if name not in team.secrets],
        "extras": provider if options.use_model and provider != "anthropic" else "",
        "reads_issues": any(source.kind == "github" for source in config.incidents),
        "reads_deployments": any(source.kind == "github" for source in config.deploys),
        "markdown_glob": _markdown_glob(config.layout.directory),
        # Without a team, the year is what tells its branches from those of teams.
        "branch_start": config.layout.branch_prefix + ("" if config.team else "20"),
    }
    # Gitea reads only the first of the two folders that exists.
    folder = _GITEA if gitea and (config.repository / _GITEA).is_dir() else _GITHUB
    return {f"{folder}/{name}{suffix}.yml": render(f"{name}.yml", **values) for name in _NAMES}


def model_secrets(team: Team, options: Options) -> tuple[str, ...]:
    return ("ANTHROPIC_API_KEY",) if options.use_model and team.config.model.provider == "anthropic" else ()


def command_line(command: str, team: Team) -> str:
    """As typed at the repository's root."""
    return f"handoff {command}" if team.is_first else f"handoff {command} --config {shlex.quote(team.config_path)}"


def is_copy(repository: Path) -> bool:
    """Whether the repository holds the Action itself."""
    return (repository / "action.yml").is_file() and (repository / "handoff" / "__init__.py").is_file()


def installed(repository: Path) -> list[Installed]:
    found: list[Installed] = []
    for path in sorted(path for folder in (_GITEA, _GITHUB) for path in (repository / folder).glob("*.y*ml")):
        name = path.relative_to(repository).as_posix()
        try:
            found += _steps(name, yaml.safe_load(read_text(path)))
        except (SourceError, yaml.YAMLError, RecursionError) as error:
            log.warning("%s was passed over: it could not be read as YAML (%s).", name, type(error).__name__)
    return found


def checked_action(action: str, forge: str) -> str:
    """As `uses:` takes it on that forge."""
    if forge == "github":
        action = re.sub(r"^(?:https?://)?(?:www\.)?github\.com/", "", action)
    action = action.replace(".git@", "@")
    if _SHORT_COMMIT.search(action):
        raise UsageError(
            f"Nothing was written: {action!r} ends in a short commit, which a runner refuses",
            remedy="Give all 40 characters, as `git rev-parse` prints them.",
        )
    if not _ACTION.fullmatch(action) or (forge == "github" and "://" in action):
        raise UsageError(
            f"Nothing was written: {action!r} does not name an Action",
            remedy="Write OWNER/REPOSITORY@COMMIT, or ./ in a copy of handoff's own repository.",
        )
    return action


def _check(team: Team, options: Options) -> None:
    if (name := f"handoff-{team.config.team}") in _NAMES and not team.is_first:
        raise UsageError(f"Nothing was written: this team's workflow would be {name}.yml", remedy="Rename it.")
    if numbered := [name for name in team.secrets if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name)]:
        raise UsageError(
            f"Nothing was written: no secret can be named {numbered[0]}",
            remedy="In the config, begin the variable's name with a letter and keep to ASCII.",
        )


def _markdown_glob(directory: str) -> str:
    literal = re.sub(r"[*?+\[\]!\\]", r"\\\g<0>", directory)
    return posixpath.normpath(f"{literal.replace('{year}', '*')}/*.md")


def _steps(name: str, workflow: Any) -> Iterator[Installed]:
    workflow = _table(workflow)
    triggers = _table(workflow.get("on", workflow.get(True)))  # YAML 1.1 reads a bare `on` as true
    crons = tuple(_cron(_table(entry)) for entry in _list(triggers.get("schedule")))
    paths = tuple(map(str, _list(_table(triggers.get("pull_request")).get("paths"))))
    run = "comment" if "issue_comment" in triggers and not crons else "run"
    for job in map(_table, _table(workflow.get("jobs")).values()):
        for step in map(_table, _list(job.get("steps"))):
            # The Action's address differs from one company to the next, so its step is known by name.
            if "uses" in step and (step.get("id") == "handoff" or "handoff" in str(step["uses"]).lower()):
                inputs = _table(step.get("with"))
                use_model = str(inputs.get("no-model")).lower() != "true"
                yield Installed(
                    path=name,
                    config_path=posixpath.normpath(str(inputs.get("config") or DEFAULT_PATH)),
                    command="merged" if inputs.get("command") == "merged" else run,
                    options=Options(str(step["uses"]), job.get("runs-on", HOSTED_RUNNER), use_model),
                    crons=crons,
                    variables=frozenset(key for level in (workflow, job, step) for key in _table(level.get("env"))),
                    condition=str(job.get("if", "")),
                    paths=paths,
                )


def _cron(entry: dict[Any, Any]) -> Cron:
    expression = str(entry.get("cron", ""))
    if gitea := re.fullmatch(r"(?:CRON_)?TZ=(\S+) +(.*)", expression):
        return Cron(gitea[2], gitea[1])
    return Cron(expression, str(entry.get("timezone", "UTC")))


def _table(value: Any) -> dict[Any, Any]:
    return value if isinstance(value, dict) else {}


def _list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []
