"""Several shifts through `handoff run`: what the forge holds must reach the memory of the next draft."""

import shutil

import pytest

from tests.support.oncall_repo import delete, fired, note, shift_id, tick


class Rota:
    """Every run starts in a fresh clone, as a workflow does. Shifts are numbered from 0."""

    def __init__(self, team, clones, *clone_options):
        self.team, self.forge, self._clones, self._options = team, team.forge, clones, clone_options
        self.numbers = {}

    def run(self, shift, *alerts, late_in=None):
        """Returns the draft."""
        self.pull()
        self.team.alerts = [fired(name, shift) for name in alerts]
        now = shift if late_in is None else late_in
        result = self.team.run("--shift", shift_id(shift), at=("19:30", "07:30")[now % 2], days=(now + 1) // 2)
        assert (result.code, result.json["status"]) == (0, "created"), result
        self.numbers[shift] = int(result.json["url"].rpartition("/")[2])
        return self.forge.file(result.json["branch"], result.json["path"])

    def pull(self):
        clone = self.forge.clone(self._clones.mktemp("clone"), *self._options)
        for name in (".git", "handoffs"):
            shutil.rmtree(self.team.directory / name, ignore_errors=True)
            if (clone / name).exists():
                shutil.move(clone / name, self.team.directory)

    def edit(self, shift, change, *, by, branch=None):
        branch, path = branch or f"handoff/payments/{shift_id(shift)}", f"handoffs/{shift_id(shift)}.md"
        self.forge.edit(branch, path, change(self.forge.file(branch, path)), by=by)

    def comment(self, shift, body, *, by="alice"):
        self.forge.comment(self.numbers[shift], body, by=by)

    def merge(self, shift, method="squash", *, by="alice"):
        self.forge.merge(self.numbers[shift], method, by=by)

    def human_lines(self):
        self.pull()
        hits = self.team("search", "--human", "--regex", ".", "--json").json["hits"]
        return sorted((hit["text"].partition(" (")[0], hit["author"]) for hit in hits)


@pytest.fixture
def rota(team, tmp_path_factory):
    return Rota(team, tmp_path_factory)


def line_with(text, words):
    (line,) = (line for line in text.splitlines() if words in line)
    return line


def test_open_pull_requests_comments_and_squashes_lose_no_line_and_no_author(hosted_team, tmp_path_factory):
    rota = Rota(hosted_team, tmp_path_factory)
    rota.run(0, "Disk")
    rota.edit(0, note("- Disk: drain the node", "- [ ] Call the vendor"), by="alice")
    rota.comment(0, "/note It was DNS")
    rota.comment(0, "/ack", by="bob")

    second = rota.run(1, "Disk")
    assert all(word in line_with(second, "drain the node") for word in ("alice", "unreviewed"))
    assert "bob accepted" in second
    rota.edit(1, lambda text: note("- Lag: restart it")(tick("Call the vendor")(text)), by="bob")
    rota.merge(1, by="alice")  # out of order, and with no trailer to name the writer

    third = rota.run(2, "Lag")
    assert "bob" in line_with(third, "restart it")
    assert ["Call the vendor" in third, "It was DNS" in third] == [False, False]
    rota.merge(0, by="bob")
    rota.merge(2, "merge")

    assert rota.human_lines() == [
        ("- Disk: drain the node", "alice"),
        ("- It was DNS", "alice"),
        ("- Lag: restart it", "bob"),
        ("- [ ] Call the vendor", "alice"),
    ]


def test_a_line_added_after_a_squash_does_not_go_to_the_pull_requests_editor(team, tmp_path_factory):
    rota = Rota(team, tmp_path_factory, "--depth=1")
    rota.run(0)
    rota.edit(0, note("- [ ] Before"), by="alice")
    rota.merge(0)
    rota.edit(0, note("- [ ] After"), by="bob", branch="main")

    draft = rota.run(1)

    assert ["alice" in line_with(draft, "[ ] Before"), "alice" in line_with(draft, "[ ] After")] == [True, False]


@pytest.mark.parametrize("status", [403, 404])
def test_a_forge_that_will_not_say_who_edited_spoils_no_delivery(rota, github, status):
    rota.run(0)
    rota.edit(0, note("- [ ] Call the vendor"), by="alice")
    rota.merge(0)
    github.fail(f"GET ...{github.api.pull(1)['sha']}", status=status)

    assert "alice" not in line_with(rota.run(1), "Call the vendor")


def test_a_suggestion_is_not_credited_to_whoever_applied_it(rota, github):
    branch, path = f"handoff/payments/{shift_id(0)}", f"handoffs/{shift_id(0)}.md"
    text, tip = note("- [ ] Call the vendor")(rota.run(0)), github.git.tip(branch)
    message = "Apply suggestions from code review\n\nCo-authored-by: Bob B <2+bob@users.noreply.github.com>"
    github.git.move(branch, github.git.commit(github.git.tree(tip, {path: text}), [tip], message, "alice"), tip)

    assert "alice" not in line_with(rota.run(1), "Call the vendor")


def test_with_more_open_pull_requests_than_are_read_nothing_is_printed_or_opened_again(rota, github):
    rota.run(0)
    rota.edit(0, note("- [ ] Call the vendor", "- [ ] Order disks", "- [ ] Still to do"), by="alice")
    rota.comment(0, "/note It was DNS")
    rota.merge(0)
    assert "It was DNS" in rota.run(1)
    rota.edit(1, lambda text: delete("Order disks")(tick("Call the vendor")(text)), by="bob")
    words = ("It was DNS", "Call the vendor", "Order disks", "Still to do")

    for shift in range(2, 9):
        draft = rota.run(shift)
        assert [said for said in words if said in draft] == ["Still to do"], shift

    github.close(rota.numbers[1])
    draft = rota.run(9)
    assert all(said in draft for said in words)


def test_a_handoff_that_is_written_late_does_not_repeat_a_later_ones_comments(rota):
    rota.run(0)
    rota.comment(0, "/note It was DNS")
    rota.comment(0, "/ack", by="bob")
    assert "It was DNS" in rota.run(2)

    late = rota.run(1, late_in=2)

    assert ["It was DNS" in late, "bob accepted" in late] == [False, True]


def test_a_handoff_that_was_taken_off_the_base_branch_is_not_quoted_again(rota):
    rota.run(0)
    rota.edit(0, note("- Disk: not for everyone's eyes"), by="alice")
    rota.merge(0)
    rota.edit(0, lambda text: None, by="alice", branch="main")

    assert "everyone" not in rota.run(1, "Disk")


def test_a_handoff_that_was_merged_after_the_checkout_still_counts(rota, github):
    rota.run(0)
    rota.edit(0, note("- [ ] Call the vendor"), by="alice")
    github.fail("GET /pulls$", lambda: rota.merge(0))

    assert "unreviewed" not in line_with(rota.run(1), "Call the vendor")
