"""Each request of a run fails in turn, in three ways. Then the run is repeated."""

import json
import shutil
from copy import deepcopy

import pytest

from tests.support.publishing import BRANCH, CHECKOUT, LATE, PATH, RECORD

EDIT = "- Alice's own words."
WAYS = {
    "refused": {"how": "refuse", "status": 403, "message": "Resource not accessible by integration"},
    "applied but answered 502": {"how": "apply"},
    "acknowledged but not stored": {"how": "drop"},
}


def first(team):
    return "DiskFull", None


def refresh(team):
    team.run()
    team.alerts.append(CHECKOUT)
    return "CheckoutDown", None


def edited(team):
    team.run()
    team.add_line(EDIT)
    team.alerts.append(LATE)
    return "DiskFull", "LateCritical"


def edited_without_a_pull_request(team):
    team.forge.fail("POST /pulls$", status=403)
    team.run()
    team.add_line(EDIT)
    return "DiskFull", None


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("history", [first, refresh, edited, edited_without_a_pull_request])
def test_whichever_request_fails_a_rerun_ends_with_one_pull_request_and_no_run_lies(
    team, github, chat, tmp_path, history, way
):
    team.configure(chat.config())
    alert, news = history(team)
    edit = f"{EDIT}\n" if EDIT in (github.file(BRANCH, PATH) or "") else ""
    shutil.copytree(github.git.directory, tmp_path / "start")
    state = deepcopy((github.api.pulls, github.api.comments, chat.messages))

    def start_over():
        shutil.rmtree(github.git.directory)
        shutil.copytree(tmp_path / "start", github.git.directory)
        github.api.pulls, github.api.comments, chat.messages[:] = deepcopy(state)
        github.requests.clear()
        github.faults.clear()

    def assert_delivered(case):
        assert [(pull["state"], pull["head"]["ref"]) for pull in github.pulls()] == [("open", BRANCH)], case
        assert github.git.git("diff", "--name-only", "main", BRANCH).split() == [RECORD, PATH], case
        assert github.file(BRANCH, PATH) == json.loads(github.file(BRANCH, RECORD))["draft"] + edit, case

    start_over()
    assert team.run(at="19:55").code == 0
    for position, request in enumerate(list(github.requests)):
        start_over()
        github.fail(position, **WAYS[way])

        troubled = team.run(at="19:55")
        case = f"{request} (number {position}): {troubled.err}"
        assert troubled.code in (0, 1, 3), case
        assert troubled.json["verified"] == (troubled.code != 1), case
        if troubled.code != 1:
            assert_delivered(case)
        if way == "applied but answered 502":
            assert troubled.code == 0, case
        if troubled.code == 0:
            assert github.reviewers(1) == ["alice"], case

        rerun = team.run(at="19:56")
        assert rerun.code == 0, case + rerun.err
        assert_delivered(case)
        assert alert in github.file(BRANCH, PATH), case
        assert github.reviewers(1) == ["alice"], case
        assert [news in comment for comment in github.comments(1)] == ([True] if news else []), case
        assert any((news or alert) in message.text for message in chat.messages), case
