"""A file under the handoff's name that is no handoff, and a handoff whose file is gone."""

import re
import subprocess

from tests.support.notes import heard, night, pull, section
from tests.support.publishing import BRANCH, PATH, SHIFT

EARLY = "The **ledger** is being moved:\n\n```\nkubectl get pvc\n```\n\n- [ ] Call the vendor\n  - ticket 88213\n"


def test_notes_that_were_committed_during_the_shift_are_in_the_draft(any_team, chat, tmp_path_factory):
    team, forge, is_local = any_team, any_team.forge, not any_team.forge.env
    team.configure(chat.config())
    forge.edit("main", PATH, EARLY, by="bob")
    if not is_local:
        pull(team, tmp_path_factory)
    assert "holds notes, but no draft" in team("verify").err
    drafted = team("draft", "--no-model", "--json").json["notes"]
    assert [(note["text"].split()[0], note["author"]) for note in drafted] == [("The", "bob"), ("Call", "bob")]

    assert [(r.code, r.json["status"]) for r in (team.run(), team.run())] == [(0, "created"), (0, "unchanged")]

    text = section(forge.file(BRANCH, PATH))
    assert [text.count(words) for words in ("**ledger**", "kubectl get pvc", "[ ] Call", "88213", "(bob")] == [
        1
    ] * 4 + [2]
    assert (heard(chat, "being moved"), team("verify").code) == (1, 0)
    assert [shift["state"] for shift in team("audit", "--json").json["shifts"]] == ["open"]
    team.add_line("\nMy own line.", by="bob")
    forge.merge(BRANCH if is_local else 1, "squash")
    if not is_local:
        pull(team, tmp_path_factory)
    assert team.run().json["status"] == "merged"
    (own,) = (line for line in team("blame", SHIFT, "--json").json["lines"] if line["text"] == "My own line.")
    assert own["author"] != "alice"  # who only merged
    assert night(team).count("Call the vendor") == 1


def test_early_notes_need_no_checkout_and_the_next_handoff_reads_their_open_draft(team, github, tmp_path_factory):
    github.edit("main", PATH, EARLY)
    team.run()
    team.add_line("- [ ] Order disks")
    pull(team, tmp_path_factory)
    text = night(team)
    assert [text.count(words) for words in ("Call the vendor", "Order disks", "being moved")] == [1, 1, 0]


def test_a_shift_that_has_only_its_notes_is_missing(team, github):
    team.run(at="07:30")
    github.edit("main", PATH, EARLY)
    assert team("audit", "--json", at="21:00").json["shifts"][-1]["state"] == "missing"


def test_the_remedy_for_a_merged_handoff_that_was_taken_away_works(team_on, gitea, tmp_path_factory):
    team = team_on(gitea)
    team.run()
    team.add_line("My own line.")
    gitea.merge(1, "squash")
    gitea.edit("main", PATH, None)
    results = [team(command, at="21:00") for command in ("audit", "run", "verify")]

    (remedy,) = {re.search("`(git .*?)`", result.out + result.err)[1] for result in results}
    clone = gitea.clone(tmp_path_factory.mktemp("clone"))
    subprocess.run(remedy, shell=True, cwd=clone, check=True, capture_output=True)
    gitea.edit("main", PATH, restored := (clone / PATH).read_text())

    assert (restored.endswith("My own line.\n"), team("audit", at="21:00").code) == (True, 0)
