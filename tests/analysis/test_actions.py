from handoff.analysis.problems.actions import actions
from handoff.domain.changes import Runbook
from handoff.domain.evidence import Policy
from handoff.domain.findings import Alert
from handoff.domain.memory import Memory, Note
from handoff.domain.prometheus import Episode
from tests.support.facts import at, evidence, silence

FILE = Runbook(alert="node-disk-full", path="runbooks/node-disk-full.md", first_step="Run `df -h`.")


def alert(id="a", state="firing", **fields):
    return Alert(id=id, name="NodeDiskFull", labels={}, state=state, episodes=[Episode(at("10:00"))], **fields)


def advice(*alerts, **fields):
    return actions(alerts or [alert()], evidence(**fields))["NodeDiskFull"]


def test_a_note_comes_before_runbooks_the_config_and_a_silences_comment():
    note = Note(id="n", text="Drain the node.", shift="2026-02-24-night", author="dan")
    found = advice(
        alert(state="silenced", suppressed_by=["s1"], runbook_url="https://runbooks.example.com/disk"),
        memory=Memory(notes={"NodeDiskFull": note}),
        runbooks=[FILE],
        policy=Policy(actions={"Node*": "Ask the platform team."}),
        silences=[silence('alertname="NodeDiskFull"', at("23:00"), comment="disk swap booked", created_by="alice")],
    )
    assert [(action.origin, action.text, action.url or action.path, action.author) for action in found] == [
        ("note", "Drain the node.", None, "dan"),
        ("runbook", "", "https://runbooks.example.com/disk", None),
        ("runbook", "Run `df -h`.", "runbooks/node-disk-full.md", None),
        ("config", "Ask the platform team.", None, None),
        ("silence", "disk swap booked", None, "alice"),
    ]
    assert found[0].note == note


def test_nothing_is_made_up_for_an_alert_that_nobody_wrote_about():
    other = Runbook(alert="NodeDiskFullSoon", path="runbooks/NodeDiskFullSoon.md")
    assert actions([alert()], evidence(runbooks=[other], policy=Policy(actions={"Kafka*": "Wait."}))) == {}


def test_the_exact_name_beats_a_glob_and_a_narrow_glob_beats_a_wide_one():
    globs = {"*": "any", "NodeDisk*": "disk", "Node*": "node"}
    assert advice(policy=Policy(actions=globs))[0].text == "disk"
    assert advice(policy=Policy(actions={**globs, "NodeDiskFull": "exact"}))[0].text == "exact"


def test_a_link_to_the_runbook_file_gives_way_to_the_file_and_its_first_step():
    linked = alert(runbook_url="https://github.com/acme/oncall/blob/main/runbooks/node-disk-full.md#steps")
    assert [action.text for action in advice(linked, runbooks=[FILE])] == ["Run `df -h`."]


def test_the_link_is_that_of_the_most_urgent_instance():
    resolved, firing = (
        alert("a", "resolved", runbook_url="https://a.example"),
        alert("b", runbook_url="https://b.example"),
    )
    assert advice(resolved, firing)[0].url == "https://b.example"


def test_the_comment_is_that_of_the_silence_whose_end_lets_the_alert_page():
    silences = [silence('a="b"', at(end), id=end, comment=f"until {end}") for end in ("21:00", "22:00", "23:00")]
    alerts = alert("a", "silenced", suppressed_by=["21:00", "22:00"]), alert("b", "silenced", suppressed_by=["23:00"])
    assert advice(*alerts, silences=silences)[0].text == "until 22:00"
