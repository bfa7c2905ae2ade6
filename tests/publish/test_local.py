"""What only the `local` forge promises."""

import pytest

from tests.support.publishing import BRANCH, CHECKOUT, PATH, SHIFT, Checkout


def test_the_working_tree_the_index_and_head_are_left_alone_and_no_identity_is_needed(team_on, local, tmp_path):
    team = team_on(local)
    local.git("config", "user.useConfigOnly", "true")
    local.git("switch", "-qc", "feature")
    (tmp_path / "staged.txt").write_text("staged")
    local.git("add", "staged.txt")
    (tmp_path / "README.md").write_text("unsaved work")
    before = local.git("status", "--porcelain", "--branch"), (tmp_path / ".git/index").read_bytes()

    result = team("run")

    assert result.out == f"The handoff for {SHIFT} is published and waits for review: branch {BRANCH}\n"
    assert (tmp_path / ".git/index").read_bytes() == before[1]
    assert local.git("status", "--porcelain", "--branch") == before[0]
    assert local.git("log", "--format=%an", f"main..{BRANCH}") == "handoff[bot]\n"
    assert local.file(BRANCH, "staged.txt") is None
    assert "error" not in local.git("fsck") + local.git("log", "--all", "--oneline") + local.git("gc", "-q")


def test_a_branch_that_is_checked_out_is_not_moved_under_its_editor(team_on, local, tmp_path):
    team = team_on(local)
    team.run()
    local.git("switch", "-q", BRANCH)
    (tmp_path / PATH).write_text("Not committed yet.\n")
    tip = local.git("rev-parse", "HEAD")
    team.alerts.append(CHECKOUT)

    assert (team.run(at="19:40").json["status"], local.git("rev-parse", "HEAD")) == ("kept_edits", tip)


@pytest.mark.parametrize(("method", "merger"), [("merge", "bob"), ("squash", "bob"), ("rebase", None)])
def test_who_merged_is_told_only_where_git_knows(team_on, local, chat, method, merger):
    team = team_on(local)
    team.configure(chat.config())
    team.run()
    team.add_line("- Mine.")
    local.merge(BRANCH, method, by="bob")

    results = [team("merged", SHIFT, "--json").json for _ in range(2)]

    assert [(result["merged_by"], result["added"]) for result in results] == [(merger, ["- Mine."])] * 2
    assert len(chat.messages) == 2


def test_a_config_in_a_folder_publishes_beside_itself_on_a_base_of_any_name(team_on, tmp_path):
    local = Checkout(tmp_path)
    local.git("branch", "-m", "trunk")
    team = team_on(local)
    (tmp_path / "teams/pay mé").mkdir(parents=True)
    (tmp_path / "handoff.toml").rename(tmp_path / "teams/pay mé/handoff.toml")
    result = team.run("--config", "teams/pay mé/handoff.toml")
    assert (result.json["path"], result.json["verified"]) == (f"teams/pay mé/{PATH}", True)


def test_a_deleted_branch_is_drafted_again(team_on, local):
    team = team_on(local)
    team.run()
    local.git("branch", "-qD", BRANCH)
    assert (team("verify").code, team.run().json["status"], team("verify").code) == (1, "created", 0)
