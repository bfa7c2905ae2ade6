"""What `handoff doctor` learns of a GitHub repository's settings."""

import pytest

REVIEWS = {
    "dismiss_stale_reviews_on_push": False,
    "require_code_owner_review": False,
    "require_last_push_approval": False,
    "required_approving_review_count": 1,
    "required_review_thread_resolution": False,
}


def troubles(team):
    return [check for check in team.open_forge().diagnose() if check.status in ("warning", "failed")]


@pytest.mark.parametrize(
    ("branch", "rule", "said"),
    [
        ("main", {"type": "pull_request", "parameters": REVIEWS}, None),
        (
            "main",
            {"type": "pull_request", "parameters": REVIEWS | {"require_last_push_approval": True}},
            "someone else",
        ),
        (
            "main",
            {"type": "pull_request", "parameters": REVIEWS | {"required_approving_review_count": 2}},
            "2 approvals",
        ),
        ("main", {"type": "pull_request", "parameters": REVIEWS | {"require_code_owner_review": True}}, "code owner"),
        ("main", {"type": "required_status_checks"}, "do not start by themselves"),
        ("handoff/", {"type": "creation"}, "forbids creating"),
        ("handoff/", {"type": "update"}, "forbids editing"),
    ],
)
def test_a_ruleset_that_would_stop_one_engineer_is_named_with_a_remedy(team, github, branch, rule, said):
    github.api.rules = {branch: [rule]}
    assert [(said in check.detail, bool(check.remedy)) for check in troubles(team)] == ([(True, True)] if said else [])


def test_what_only_an_administrator_can_read_is_skipped_for_others_and_never_called_ok(team, github):
    github.api.actions_may_open_pulls = False
    github.api.protection = {"required_pull_request_reviews": {"require_last_push_approval": True}}
    assert ("Actions may open pull requests", "skipped") in [check[:2] for check in team.open_forge().diagnose()]

    team.env["GITHUB_TOKEN"] = "token-of-acme"
    assert [check.name for check in troubles(team)] == ["Actions may open pull requests", "branch rules"]


def test_a_token_that_only_reads_fails(team):
    team.env["GITHUB_TOKEN"] = "token-of-mallory"
    assert [check[:2] for check in troubles(team)] == [("token", "failed")]
    assert "write access" in team.run().json["error"]
