"""Which of GitHub's settings get in the way of "the bot drafts, one engineer edits and merges"."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from handoff.domain.base import Frozen
from handoff.domain.checks import Check

SWITCH_ON = (
    "Switch on Settings > Actions > General > “Allow GitHub Actions to create and approve pull requests”; "
    "an organisation may have to allow it first."
)
_STOP_THE_BRANCH = {
    "creation": "forbids creating them",
    "update": "forbids editing them",
    "pull_request": "wants a pull request for each edit",
    "required_status_checks": "wants checks to pass before each commit",
}
_ANOTHER_PERSON = "Relax the rule, let the on-call team bypass it, or keep handoffs in a repository of their own."


class BranchRule(Frozen):
    type: str
    parameters: dict[str, Any] = {}


def actions_setting(setting: Mapping[str, Any] | None, *, token_is_a_user: bool) -> Check:
    name = "Actions may open pull requests"
    if setting is None:
        return Check(name, "skipped", "only an administrator's token can read this setting", SWITCH_ON)
    if setting.get("can_approve_pull_request_reviews"):
        return Check(name, "ok", "the setting is on")
    detail = "the setting is off, so a workflow's own token cannot open the pull request"
    return Check(name, "warning" if token_is_a_user else "failed", detail, SWITCH_ON)


def branch_rules(
    on_branch: Sequence[BranchRule] | None, on_base: Sequence[BranchRule] | None, protection: Mapping[str, Any] | None
) -> Iterator[Check]:
    """Takes the rulesets of a handoff branch and of the base, and the base's classic protection; None if hidden."""
    found = [
        Check("branch rules", "warning", f"a ruleset on handoff branches {effect}", "Exclude handoff/** from it.")
        for kind, effect in _STOP_THE_BRANCH.items()
        if any(rule.type == kind for rule in on_branch or ())
    ]
    reviews = [rule.parameters for rule in on_base or () if rule.type == "pull_request"]
    reviews.append((protection or {}).get("required_pull_request_reviews") or {})
    if any(review.get("require_last_push_approval") for review in reviews):
        detail = "the last push must be approved by someone else, so an engineer who edits a handoff cannot merge it"
        found.append(Check("branch rules", "warning", detail, _ANOTHER_PERSON))
    if (needed := max(review.get("required_approving_review_count") or 0 for review in reviews)) > 1:
        detail = f"a merge needs {needed} approvals, so one engineer cannot merge a handoff"
        found.append(Check("branch rules", "warning", detail, _ANOTHER_PERSON))
    if any(review.get("require_code_owner_review") or review.get("require_code_owner_reviews") for review in reviews):
        remedy = "Make the on-call team the owner of the handoff directory in CODEOWNERS."
        found.append(Check("branch rules", "warning", "a code owner must approve", remedy))
    if any(r.type == "required_status_checks" for r in on_base or ()) or (protection or {}).get(
        "required_status_checks"
    ):
        detail = "checks must pass, and they do not start by themselves on a pull request that GITHUB_TOKEN opened"
        found.append(Check("branch rules", "warning", detail, "Publish with the token of a GitHub App."))
    if found:
        yield from found
    elif on_base is None and protection is None:
        yield Check("branch rules", "skipped", "this token can read neither rulesets nor branch protection")
    else:
        unread = "" if protection else "; classic branch protection is off, or hidden from this token"
        yield Check("branch rules", "ok", f"none stops one engineer from editing and merging{unread}")
