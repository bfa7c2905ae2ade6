"""`handoff note`."""

import io
import subprocess

import pytest

from tests.support import facts
from tests.support.publishing import BRANCH, PATH, SHIFT

NIGHT = "2026-03-02-night"


def note(team, *words, by="alice", at="19:40", days=0, env=None):
    if env is None:
        env = {"GITHUB_TOKEN": team.forge.token_of(by)} if team.forge.env else {}
    return team.cli("note", "--json", *words, env=env, now=facts.at(at, days))


def test_a_note_goes_into_the_handoff_of_the_shift_that_is_running(any_team):
    team, forge = any_team, any_team.forge
    if not forge.env:
        forge.git("config", "user.name", "alice")
    team.run()

    before, during = note(team, "grow", "it").json, note(team, "it *is* full", at="03:00", days=1).json
    team.run(at="03:01", days=1)
    later = team.run(at="07:30", days=1).json

    assert [(said["shift"], said["author"]) for said in (before, during)] == [(SHIFT, "alice"), (NIGHT, "alice")]
    texts = forge.file(BRANCH, PATH), forge.file(later["branch"], later["path"])
    assert [[text.count(f"- {words} (alice") for text in texts] for words in ("grow it", "it *is* full")] == [
        [1, 0],
        [0, 1],
    ]


def test_standard_input_is_noted_whole_and_without_credentials(team, github, monkeypatch):
    team.run()
    monkeypatch.setattr("sys.stdin", io.StringIO("```\ncurl -H token-of-alice\n```\n\nand then\n--\nthe rest\n"))
    assert note(team, "-").code == 0
    team.run()
    text = github.file(BRANCH, PATH)
    assert ["curl -H" in text, "the rest" in text, "token-of-alice" in text + github.comments(1)[0]] == [
        True,
        True,
        False,
    ]


def test_the_token_comes_from_gh_and_the_repository_from_the_remote(team, github, tmp_path):
    team.run()
    config = tmp_path / "handoff.toml"
    config.write_text(config.read_text().replace('repo = "acme/oncall"\n', ""))
    for args in (["init", "-q"], ["remote", "add", "origin", "git@git.example.com:acme/oncall.git"]):
        subprocess.run(["git", *args], cwd=tmp_path, check=True)
    gh = tmp_path / "gh"
    asked = f"auth token --hostname {github.url.removeprefix('http://')}"
    gh.write_text(f'#!/bin/sh\n[ "$*" = "{asked}" ] && echo token-of-bob\n')
    assert "Run `gh auth login`" in note(team, "x", env={"PATH": str(tmp_path)}).json["error"]

    gh.chmod(0o755)

    assert note(team, "x", env={"PATH": str(tmp_path)}).json["author"] == "bob"


@pytest.mark.parametrize("how", ["refuse", "apply"])
def test_a_post_that_is_answered_with_an_error_is_there_once(team, github, how):
    team.run()
    github.fail("POST /comments", how)
    assert (note(team, "x").code, github.comments(1)) == (0, ["/note x\n\n<!-- handoff:note -->"])


def test_a_note_that_no_handoff_will_take_is_an_error_that_says_why(team, github):
    first = note(team, "x")
    team.run()
    results = first, note(team, " "), note(team, "x", by="mallory")
    reasons = f"Commit the note to main as {PATH}", "the text is empty", "mallory has no write access"
    assert [(r.code, why in r.json["error"]) for r, why in zip(results, reasons, strict=True)] == [
        (1, True),
        (2, True),
        (1, True),
    ]
