import os
import pty
import re
import subprocess
import sys

import pytest

from tests.support.oncall_repo import OncallRepo, PullRequest, fired, note, shift_id, start, swap

CONTROLS = "\x1b]0;title\x07\x1b[2J\x1b[41m\x9b2J\u202e&#x202e;&#27;[2J"
COMMANDS = [["show"], ["show", "--raw"], ["log"], ["search", "zebra"], ["blame"], ["edits", shift_id(1)], ["edits"]]


@pytest.fixture(scope="module")
def messy(tmp_path_factory):
    repo = OncallRepo(tmp_path_factory.mktemp("messy"))
    line = f"zebra {CONTROLS} [bold red]as typed[/] drain <node> [here](https://example.com/x)"
    for number in (0, 1):
        pull = repo.draft(number, fired(f"Lag{CONTROLS}", number, minutes=None))
        pull.edit("eve\x1b[41m", note(line, "::error::no"), swap("has been", f"{CONTROLS} has been")).merge()
    return repo


def on_a_terminal(directory, args):
    ours, theirs = pty.openpty()
    env = {**os.environ, "TERM": "xterm", "COLUMNS": "100", "PYTHONUTF8": "1"}
    with subprocess.Popen([sys.executable, "-m", "handoff", *args], cwd=directory, stdout=theirs, env=env) as process:
        os.close(theirs)
        output = b""
        try:
            while chunk := os.read(ours, 65536):
                output += chunk
        except OSError:  # how Linux reports the end
            pass
        os.close(ours)
    assert process.returncode == 0
    return output.decode().replace("\r\n", "\n")


@pytest.mark.parametrize("args", [*COMMANDS, ["stats"]], ids=" ".join)
def test_a_terminal_gets_our_colours_and_no_control_from_a_file(messy, args):
    output = on_a_terminal(messy.root, args)
    assert ("\x1b[" in output) is ("--raw" not in args)
    assert "\x1b[41m" not in output
    text = re.sub(r"\x1b\[[0-9;]*m", "", output)
    assert not re.search("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202e]", text)
    if args[0] not in ("log", "stats"):
        assert "[bold red]as typed[/] drain <node>" in " ".join(text.split())


@pytest.mark.parametrize("form", [[], ["--json"]])
@pytest.mark.parametrize("args", [*COMMANDS, ["stats"]], ids=" ".join)
def test_a_pipe_or_a_workflow_log_gets_plain_text(messy, cli, args, form):
    result = cli(*args, *form, "--config", messy.root / "handoff.toml", env={"GITHUB_ACTIONS": "true"})
    assert result.code == 0
    assert not re.search("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202e]|(?m:^\\s*::)", result.out)
    assert result.json if form else result.out


def test_show_prints_the_newest_file_exactly_when_piped(folder, cli):
    first = folder.draft(0).edit("alice", note("Mine")).merge()
    second = folder.draft(2).merge()
    assert cli("show").out == cli("show", "--json").json["markdown"] == second.markdown
    assert cli("show", first.path).out == cli("show", "2026-03-02").out == first.markdown
    assert cli("show", first.id, "--draft").out == first.draft


def test_blame_tells_code_the_model_and_people_apart(repo, cli):
    record = repo.draft(0, fired("Lag", 0)).record
    lines = [line.model_copy(update={"origin": "model"}) if line.role == "headline" else line for line in record.lines]
    pull = PullRequest(repo, 0, record.model_copy(update={"lines": lines})).edit("alice", note("Mine")).merge()
    lines = cli("blame", pull.id, "--json").json["lines"]
    assert [(line["line"], line["text"]) for line in lines] == list(enumerate(pull.markdown.splitlines(), start=1))
    others = [(line["origin"], line["author"], line["text"][-1]) for line in lines if line["origin"] != "code"]
    assert others == [("model", None, "*"), ("human", "alice", "e")]


def test_log_lists_newest_first_and_says_what_it_left_out(folder, cli):
    folder.quiet([0, 1])
    folder.draft(2).edit("alice", swap("Nothing is firing", "The bank is down")).merge()
    result = cli("log", "-n", "2")
    assert [line.split()[0] for line in result.out.splitlines()] == ["Shift", shift_id(2), shift_id(1)]
    assert re.search(r"\+1 -1 +The bank is down", result.out)
    assert "1 older handoff left out" in result.err


@pytest.mark.parametrize(
    ("period", "expected"),
    [
        (["--since", "1d"], [2]),
        (["--since", "1w"], [2, 0]),
        (["--until", "2026-02"], [-12]),
        (["--since", "2027-01"], []),
    ],
)
def test_a_day_can_be_a_date_a_month_or_days_ago(folder, cli, period, expected):
    folder.quiet([-12, 0, 2])
    listed = [entry["shift"] for entry in cli("log", "--json", *period, now=start(4)).json["handoffs"]]
    assert listed == list(map(shift_id, expected))


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["show", "2026-03-02"], "That day has 2026-03-02-day and 2026-03-02-night"),
        (["blame", "../../etc/passwd"], "The newest is 2026-03-02-night"),
        (["search"], "Give some words"),
        (["search", "a", "--regex", "--phrase"], "do not go together"),
        (["search", "a", "--since", "02/03/2026"], "is not a day"),
        (["log", "--since", "2026-04", "--until", "2026-03"], "is after --until"),
        (["stats", "--since", "2999-01-01"], "in the future"),
    ],
)
def test_bad_usage_says_what_to_do(folder, cli, args, message):
    folder.quiet([0, 1])
    result = cli(*args, "--json")
    assert result.code == 2
    assert message in result.json["error"]


def test_with_no_config_and_no_handoffs_lists_are_empty_and_show_says_why(cli):
    assert cli("log", "--json").json["handoffs"] == cli("search", "a", "--json").json["hits"] == []
    assert cli("edits", "--json").json["handoffs"] == cli("stats", "--json").json["handoffs"] == 0
    assert "There is no handoff in handoffs" in cli("show").err
