"""`handoff init`."""

import logging
import re
import sys
from collections.abc import Callable, Iterable
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import click

from handoff.cli.app import DONE, FAILED, App, command
from handoff.config import DEFAULT_PATH
from handoff.domain.errors import UsageError
from handoff.tools.scaffold.answers import SHIFT_FORM, Answers, config_text
from handoff.tools.scaffold.crons import crons_for
from handoff.tools.scaffold.files import write_files
from handoff.tools.scaffold.team import Team, parse_team, read_team
from handoff.tools.scaffold.workflows import (
    HOSTED_RUNNER,
    VENDORED,
    Options,
    checked_action,
    command_line,
    installed,
    is_copy,
    model_secrets,
    workflows_for,
)

log = logging.getLogger(__name__)

_SERVERS = ("prometheus", "alertmanager")
_ADDRESS_HELP = "Its address, or none. Repeat it for several.  [default: the secret {}]"


@command("init")
@click.option("--team", metavar="SLUG", help="The team's name. A second team gets teams/SLUG/.")
@click.option("--timezone", metavar="ZONE", help="Such as Europe/Berlin.  [default: UTC]")
@click.option(
    "--shift", "shifts", multiple=True, metavar="WORDS", help=f"{SHIFT_FORM}. Repeat it.  [default: day and night]"
)
@click.option("--lead", metavar="DURATION", help="How long before a shift ends its handoff is due.  [default: 30m]")
@click.option("--scope", multiple=True, metavar="MATCHER", help='Selects the team\'s alerts: team="payments".')
@click.option("--prometheus", multiple=True, metavar="URL", help=_ADDRESS_HELP.format("PROMETHEUS_URL"))
@click.option("--alertmanager", multiple=True, metavar="URL", help=_ADDRESS_HELP.format("ALERTMANAGER_URL"))
@click.option("--deploys", metavar="FILE", help="A log of deploys, from the config's directory.")
@click.option("--forge", type=click.Choice(["github", "gitea", "local"]), help="[default: github]")
@click.option("--directory", metavar="PATH", help="Where handoffs go. It may hold {year}.  [default: handoffs]")
@click.option("--action", metavar="OWNER/REPO@COMMIT", help="Where the Action is.  [default: this repository]")
@click.option("--runner", metavar="LABELS", help=f"With commas between them.  [default: {HOSTED_RUNNER}]")
@click.option("--model/--no-model", "use_model", default=None, help="Whether the workflow may use a model.")
@click.option("--no-workflows", is_flag=True, help="Write none, and print the times for your own scheduler.")
@click.option("--force", is_flag=True, help="Replace workflows that differ. A config is never replaced.")
@click.option("--yes", "-y", is_flag=True, help="Ask nothing, and take the defaults.")
def init(
    app: App,
    action: str | None,
    runner: str | None,
    use_model: bool | None,
    no_workflows: bool,
    force: bool,
    yes: bool,
    **flags: Any,
) -> int:
    """Write the config and the workflows. Where there is a config, write the workflows from it.

    On a terminal it asks for what the flags leave open.
    """
    asking = sys.stdin.isatty() and not (yes or app.as_json)
    given = {name: value for name, value in flags.items() if value not in (None, ())}
    given |= {name: _addresses(given[name]) for name in _SERVERS if name in given}
    team = _team(app.config_path, given, asking)
    options, workflows = None, {}
    if not (no_workflows or team.config.publish.forge == "local"):
        options = _options(team, action, runner, use_model, asking)
        workflows = workflows_for(team, options, app.now)

    def may_replace(name: str) -> bool:
        return force or (asking and click.confirm(f"{name} differs from what the config needs. Replace it?", err=True))

    outcomes = write_files(team, workflows, may_replace)
    secrets = [*team.secrets, *(model_secrets(team, options) if options else ())]
    if options and not re.fullmatch(r"\./.*|.*@[0-9a-f]{40}", options.action):
        log.warning("%s is not pinned to a commit, so whoever can move that ref can read the secrets.", options.action)
    result = {
        "files": [asdict(outcome) for outcome in outcomes],
        "secrets": list(dict.fromkeys(secrets)),
        "crons": [asdict(cron) for cron in crons_for(team.config.schedule, app.now)],
    }
    if not app.as_json:
        app.print("\n".join(f"{outcome.status:<10}{outcome.path}" for outcome in outcomes))
    if kept := [outcome.path for outcome in outcomes if outcome.status == "kept"]:
        app.fail(
            f"Set-up is not finished: {' and '.join(kept)} would have been overwritten. "
            f"To replace what is there, run `{command_line('init --force', team)}` with the same flags.",
            **result,
        )
        return FAILED
    if app.as_json:
        app.print_json(result)
    else:
        steps = _steps_with_workflows(team, options) if options else _steps_without_workflows(team, app)
        app.print("\nNext:\n" + "\n".join(f"{number}. {step}" for number, step in enumerate(steps, start=1)))
    return DONE


def _addresses(given: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(address for address in given if address.lower() not in ("", "none")))


def _team(config_path: Path | None, given: dict[str, Any], asking: bool) -> Team:
    """The team whose config exists, or a new one whose config is not written yet."""
    path, name = config_path or DEFAULT_PATH, given.get("team")
    if config_path is None and name and path.exists() and read_team(path).config.team != name:
        # Checks the name too, as only a slug may become a directory.
        if not (parse_team(config_text(Answers(team=name)), path).config.repository / ".git").exists():
            raise UsageError("Nothing was written: a second team needs a git repository", remedy="Run `git init`.")
        path = Path("teams", name, DEFAULT_PATH)
    answers = Answers(**given)
    if not path.exists():
        return _new_team(_ask(answers, given, path) if asking else answers, path)
    team = read_team(path)
    only_selects = given.keys() <= {"team"} and name in (None, team.config.team)
    if not only_selects and _new_team(answers, path).text != team.text:
        raise UsageError(
            f"Nothing was written: {path} exists, and these flags describe another config",
            remedy=f"Edit the file, then run `{command_line('init --force', team)}`. For a second team, give --team.",
        )
    return team


def _new_team(answers: Answers, path: Path) -> Team:
    team = parse_team(config_text(answers), path)
    first = team.config.repository / DEFAULT_PATH
    if team.is_first or not first.exists():
        return team
    if answers.team in (None, read_team(first).config.team):
        raise UsageError(
            "Nothing was written: this repository has a team already, and the two would share their branches",
            remedy="Give the second team a name of its own with --team.",
        )
    return parse_team(config_text(answers, shares_repository=True), path)


def _ask(answers: Answers, given: dict[str, Any], path: Path) -> Answers:
    def ask(name: str, question: str, default: str, convert: Callable[[str], Any] = str) -> None:
        nonlocal answers
        while name not in given:
            reply = click.prompt(question, default=default, show_default=bool(default), err=True).strip()
            candidate = replace(answers, **{name: convert(reply)})
            try:
                parse_team(config_text(candidate), path)
            except UsageError as error:
                log.error("%s", error)
                continue
            answers = candidate
            return

    # A mistake in a flag would make every answer look wrong.
    parse_team(config_text(answers), path)
    ask("team", "Team name (may be empty)", "", lambda reply: reply or None)
    ask("timezone", "Time zone", answers.timezone)
    if "shifts" not in given:
        click.echo(f"A shift is {SHIFT_FORM}", err=True)
    ask("shifts", "Shifts, with ; between them", "; ".join(answers.shifts), _parts)
    ask("scope", 'Matchers for your alerts, such as team="payments" (empty for all)', "", _parts)
    for name in _SERVERS:
        question = f"{name.capitalize()} addresses, with ; between them, or none"
        ask(name, question, "; ".join(getattr(answers, name)), lambda reply: _addresses(_parts(reply)))
    ask("forge", "Forge (github, gitea or local)", answers.forge)
    return answers


def _parts(reply: str) -> tuple[str, ...]:
    return tuple(filter(None, map(str.strip, reply.split(";"))))


def _options(team: Team, action: str | None, runner: str | None, use_model: bool | None, asking: bool) -> Options:
    """What no flag gives comes from the team's present workflow, then from another team's, then from a question."""
    repository = team.config.repository
    steps = [step for step in installed(repository) if step.command == "run"]
    own = next((step.options for step in steps if step.config_path == team.config_path), None)
    known = own or (steps[0].options if steps else Options("./" if is_copy(repository) else ""))
    asking = asking and not (own and team.path.exists())
    # The default is a path, not an address: any name that we made up could be registered by a stranger.
    action = action or known.action
    forge = team.config.publish.forge
    while asking and not action:
        try:
            reply = click.prompt("Where is the Action? (OWNER/REPOSITORY@COMMIT)", default=VENDORED, err=True)
            action = checked_action(reply.strip(), forge)
        except UsageError as error:
            log.error("%s", error)
    if runner is None and asking and isinstance(known.runner, str):
        runner = click.prompt("Runner labels (it must reach your monitoring)", default=known.runner, err=True)
    labels = [label for label in map(str.strip, (runner or "").split(",")) if label]
    if use_model is None and asking:
        use_model = click.confirm("Let Claude group and rank the facts?", default=known.use_model, err=True)
    return Options(
        action=checked_action(action or VENDORED, forge),
        runner=labels[0] if len(labels) == 1 else labels or known.runner,
        use_model=known.use_model if use_model is None else use_model,
    )


def _steps_with_workflows(team: Team, options: Options) -> list[str]:
    config, steps = team.config, []
    if options.action == VENDORED and not is_copy(config.repository / VENDORED):
        steps.append(
            f"The workflows look for the Action in {VENDORED}. Copy handoff's source there, or name your copy of its "
            f"repository: `{command_line('init --force --action OWNER/REPOSITORY@COMMIT', team)}`."
        )
    if team.secrets:
        steps.append(f"Add the repository secrets that you use: {', '.join(team.secrets)}.")
    if model_secrets(team, options):
        steps.append("For Claude, add the secret ANTHROPIC_API_KEY. Without it, rules write the handoff.")
    elif options.use_model:
        steps.append(f"Where the workflows say so, add a step that signs in to {config.model.provider.capitalize()}.")
    if config.publish.forge == "github":
        steps.append(
            'Under Settings > Actions > General, switch on "Allow GitHub Actions to create and approve pull requests".'
        )
    else:
        steps.append("Add the secret HANDOFF_TOKEN: the token of a bot account that may write to this repository.")
    return [
        *_name_engineers(team),
        *steps,
        "Commit these files to the default branch.",
        "Start the workflow by hand with the command doctor, to see what the runner can reach.",
    ]


def _steps_without_workflows(team: Team, app: App) -> list[str]:
    crons = crons_for(team.config.schedule, app.now)
    times = "".join(f"\n     {cron.expression:<18}{cron.timezone}  # {cron.purpose}" for cron in crons)
    return [
        *_name_engineers(team),
        *([f"Set the variables that you use: {', '.join(team.secrets)}."] if team.secrets else []),
        f"Check the set-up with `{command_line('doctor', team)}`.",
        f"Have your scheduler start `{command_line('run', team)}` at these times:{times}",
    ]


def _name_engineers(team: Team) -> list[str]:
    if team.config.rota or all(shift.engineers for shift in team.config.shifts if shift.staffed):
        return []
    return [f"Name each shift's engineers in {team.config_path}, so that they are asked to review."]
