import pytest

from handoff import analysis
from handoff.analysis.problems.runbooks import Runbooks
from handoff.domain.prometheus import Rule
from handoff.record import dump_record, read_evidence
from handoff.sources.runbooks import read_named
from handoff.sources.runbooks.headings import Document
from tests.support.changes import collect, errors, job_of
from tests.support.facts import record_of, series
from tests.support.live import history, live, manager, stack

CONFIG = '[runbooks]\ndirectory = "runbooks"'


def first_step(markdown):
    return Document(markdown).step().text


def save(root, files):
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content if isinstance(content, bytes) else content.encode())


@pytest.mark.parametrize(
    ("markdown", "step"),
    [
        (
            "# Disk\n\nThe disk is full.\n\n1. Run `df -h` on\n   the **node**.\n2. Drain it.",
            "Run `df -h` on the node.",
        ),
        ("# Disk\n## Causes\n1. Logs\n## What to do\n- [ ] Drain it.\n  - gently\n- Wait.", "Drain it."),
        ("---\ntitle: Disk\n---\n# Disk\n## Meaning\nFull.\n## Mitigation\nDrain it.\n## Links\n- x", "Drain it."),
        ("## Steps\nDo these in order:\n\n1. Drain it.", "Drain it."),
        ("## Steps\n### 1. Drain it\nSlowly.\n### 2. Wait", "Drain it"),
        ("## Diagnosis\nLook:\n```sh\n# here\n$ kubectl get \\\n   pods\n```", "Look: `kubectl get pods`"),
        ("## Diagnosis\nTODO\n## Mitigation\nRestart the clock.", "Restart the clock."),
        ("## Diagnosis\n_To be added._\n## Mitigation\nTBD: ask dan", ""),
        ('# Disk\nSee [Array]({{< ref "./Array.md" >}})', ""),
        ("## Diagnosis\nSee [the guide](g.md).\n## Mitigation\nDelete the volume.", ""),
        ("## Steps\n{{< hint >}}\nDrain it.\n{{< /hint >}}", "Drain it."),
        ('## Steps\n1. Open {{< param "board" >}} first.\n2. Delete it.', ""),
        ("## Steps\nLook:\n{{< highlight sh >}}\ndf -h\n{{< /highlight >}}", "Look: `df -h`"),
        (
            "## Diagnosis\nThe page names it, for instance:\n```txt\n- node = n1\n```\nAsk:\n```sh\n$ ping n1\n```",
            "Ask: `ping n1`",
        ),
        (
            "## Steps\nList them:\n```\n$ kubectl get pods\nNAME   READY\napi-1  0/1\n```",
            "List them: `kubectl get pods`",
        ),
        ("## Steps\nList them:\n```sh\nkubectl get pods\nNAME   READY\n```", "List them: `kubectl get pods`"),
        ('## Steps\nLook:\n```sh\ncurl api\n[{"up": 0}]\n```', "Look: `curl api`"),
        ("## Steps\nBackground: [the guide](g.md)\n\nDrain it.", "Drain it."),
        ("## Steps\nThe output looks like:\n```\nreboot required\n```\nCall dan.", "Call dan."),
        ("## Steps\nRead the log, for example:\n```\nlevel=error msg=full\n```", "Read the log."),
        ("## Steps\n1. Set this:\n   ```yaml\n   limit: 5\n   ```\n2. Restart it.", ""),
        ("## Steps\nRun the following command.\n\n> Careful.", ""),
        ("## Steps\n1. Look:\n```\ndf -h\n```\n2. Wait.", "Look: `df -h`"),
        ("## Diagnosis\nUsual causes:\n- network\n- disk\n\nCheck the link.", "Check the link."),
        ("## Diagnosis\nCheck for:\n- old logs\n- core dumps.", "Check for: old logs; core dumps"),
        ("It fires when full.\n\nHow to **fix** it:\n1. **Grow it**<br>\n   Double it.", "Grow it: Double it."),
        ("## Steps\n- ~~Reboot it.~~\n- Drain <node>.", "Drain <node>."),
        ("## 含义\n磁盘已满。\n## 处理步骤\n清理日志：\n```\ndu -sh /var\n```", "清理日志： `du -sh /var`"),
        ("1. Open the [board](https://x.example) <b>now</b>.", "Open the board now."),
        ("# Disk\n\n<!-- a draft -->\n\nDrain the node.", "Drain the node."),
        ("# Disk\n## Meaning\nThe disk is full.\n## Owners\n- dan", ""),
        ("1.\n", ""),
        ("", ""),
    ],
)
def test_the_first_step_is_one_line_and_a_description_is_none(markdown, step):
    assert first_step(markdown) == step


def test_a_long_step_is_cut_only_between_sentences_and_then_loses_its_command():
    assert first_step(f"1. Run `rm -r /var/{'x' * 300}` at once") == ""
    assert (
        first_step(f"1. Clear it. Never {'ever ' * 60}on a primary.\n   ```\n   rm -r /data\n   ```") == "Clear it. …"
    )


@pytest.mark.parametrize(
    ("markdown", "step"),
    [
        ("Clear it:\n```\ncd /tmp\nrm -r *\n```", ("Clear it:", "cd /tmp\nrm -r *")),
        ("Look:\n```console\n$ df -h\n/dev/sda 93%\n$ du -s |\n  sort\n```", ("Look:", "df -h\ndu -s |\n  sort")),
        (
            "1. Set it:\n   ```sh\n   export NS=$(whereis db)\n   ```\n2. Look:\n   ```sh\n   ls $NS\n   ```",
            ("Look:", "export NS=$(whereis db)\nls $NS"),
        ),
        ("Clear it:\n```sh\n" + "rm a\n" * 9 + "```\nThen wait.", ("", "")),
    ],
)
def test_a_few_commands_are_quoted_whole_and_a_long_script_leaves_the_link_alone(markdown, step):
    assert Document(f"## Steps\n{markdown}").step() == step


def test_files_and_folders_are_named_after_alerts_with_paths_from_the_repositorys_root(tmp_path):
    files = {"DiskFull.md": "1. Drain it.".encode("utf-16"), "db/Lag/README.md": "1. Wait.", "README.md": "1. Hello"}
    save(tmp_path / "team/runbooks", {**files, "graph.png": b"\x89PNG", ".drafts/Down.md": "1. No"})
    (tmp_path / ".git").mkdir()
    assert [(r.alert, r.path, r.first_step) for r in collect(tmp_path / "team", CONFIG).runbooks] == [
        ("DiskFull", "team/runbooks/DiskFull.md", "Drain it."),
        ("Lag", "team/runbooks/db/Lag/README.md", "Wait."),
    ]


def test_a_link_out_of_the_repository_is_not_read(tmp_path):
    save(tmp_path, {"outside.md": "Private.", "repo/.git/HEAD": "", "repo/runbooks/A.md": "Wait."})
    (tmp_path / "repo/runbooks/B.md").symlink_to(tmp_path / "outside.md")
    (tmp_path / "repo/runbooks/C.md").symlink_to("A.md")
    assert [runbook.alert for runbook in collect(tmp_path / "repo", CONFIG).runbooks] == ["A", "C"]


def test_a_credential_at_the_cut_is_redacted_whole(tmp_path):
    save(tmp_path, {"runbooks/A.md": f"1. {'word ' * 44} ghp_{'a1' * 18} and more words"})
    assert "ghp_" not in collect(tmp_path, CONFIG).runbooks[0].first_step


def test_a_huge_runbook_keeps_its_link_and_a_missing_folder_is_a_gap(tmp_path):
    assert errors(collect(tmp_path, CONFIG))[0].startswith("FileNotFoundError: there is no folder runbooks")
    save(tmp_path, {"runbooks/A.md": "x" * 2**21})
    found = collect(tmp_path, CONFIG)
    assert (found.runbooks[0].alert, errors(found)) == ("A", ["TooLarge: A.md is over 1 MB"])


ALL_ALERTS = """# Our alerts
1. Get on the VPN.
## QueueBacklog
It is slow.
### Steps
1. Add workers to `{{ $labels.queue }}`.
### Related alerts
#### BrokerDown
Ignore it.
## `DiskFull` / `DiskFilling` (critical)
Drain it.
## Clock drift {#clock}
Restart chrony.
"""


def quoted(evidence):
    runbooks = Runbooks(evidence)
    return [(a.path, a.anchor, a.text) for alert in analysis.analyse(evidence).alerts for a in runbooks.of(alert)]


@pytest.mark.parametrize(
    ("name", "found"),
    [
        ("QueueBacklog", [("runbooks/README.md", "queuebacklog", "Add workers to `mail`.")]),
        ("DiskFilling", [("runbooks/README.md", "diskfull--diskfilling-critical", "Drain it.")]),
        ("ClockDrift", [("runbooks/README.md", "clock-drift-clock", "Restart chrony.")]),
        ("DiskFull", [("runbooks/disk-full.md", "", "Grow it.")]),
        ("BrokerDown", []),
        ("Steps", []),
    ],
)
def test_one_file_can_hold_a_heading_for_each_alert_and_an_alerts_own_file_comes_first(tmp_path, name, found):
    save(tmp_path, {"runbooks/README.md": ALL_ALERTS, "runbooks/disk-full.md": "1. Grow it."})
    assert quoted(stack(manager(live(name, queue="mail")), runbooks=collect(tmp_path, CONFIG).runbooks)) == found


def naming(root, annotation, name="Slow"):
    """A resolved alert whose rule has this annotation, with what is read for it."""
    rule = Rule(name=name, annotations={"runbook": annotation})
    past = history(series(name, "10:00-10:20", queue="mail"), rules=[rule])
    return stack(past, runbooks=read_named(stack(past), job_of(root, "")).runbooks)


@pytest.mark.parametrize(
    ("annotation", "name", "found"),
    [
        ("docs/mail.md", "Slow", ("docs/mail.md", "", "Flush it.")),
        ("./docs/{{ $labels.queue }}.md", "Slow", ("docs/mail.md", "", "Flush it.")),
        ("/docs/all%20alerts.md#clock", "Slow", ("docs/all alerts.md", "clock-drift-clock", "Restart chrony.")),
        ("docs/all alerts.md#Queue-Backlog", "Slow", ("docs/all alerts.md", "queuebacklog", "Add workers to `mail`.")),
        ("docs/all alerts.md", "ClockDrift", ("docs/all alerts.md", "clock-drift-clock", "Restart chrony.")),
        ("docs/all alerts.md", "Slow", ("docs/all alerts.md", "", "")),
        ("docs/mail.md#gone", "Slow", ("docs/mail.md", "gone", "")),
    ],
)
def test_a_path_in_a_rule_is_linked_and_quoted_also_in_a_replay(tmp_path, annotation, name, found):
    save(tmp_path, {"docs/mail.md": "1. Flush it.", "docs/all alerts.md": ALL_ALERTS})
    evidence = naming(tmp_path, annotation, name)
    assert quoted(evidence) == quoted(read_evidence(dump_record(record_of(evidence)))) == [found]


@pytest.mark.parametrize(
    "annotation",
    ["../out/a.md", "%2e%2e/out/a.md", "{root}/out/a.md", "link.md", "linked/a.md", ".git/a.md", "a.txt", "gone.md"],
)
def test_a_path_leads_only_to_markdown_in_the_repository_and_through_no_link(tmp_path, annotation):
    save(tmp_path, dict.fromkeys(["out/a.md", "repo/.git/a.md", "repo/a.txt"], "1. Private."))
    (tmp_path / "repo/link.md").symlink_to(tmp_path / "out/a.md")
    (tmp_path / "repo/linked").symlink_to(tmp_path / "out")
    assert naming(tmp_path / "repo", annotation.format(root=tmp_path)).runbooks == ()


def test_a_live_alerts_path_needs_no_runbooks_in_the_config(tmp_path, httpserver):
    save(tmp_path, {"docs/queue/backlog.md": "1. Read `kubectl logs $POD`."})
    labels, annotations = {"alertname": "Slow", "pod": "mail-0"}, {"runbook": "docs/queue/backlog.md"}
    sent = [{"labels": labels, "annotations": annotations, "startsAt": "2026-03-02T10:00:00Z"}]
    httpserver.expect_request("/api/v2/alerts").respond_with_json(sent)
    for path in ("silences", "alerts/groups", "status"):
        httpserver.expect_request(f"/api/v2/{path}").respond_with_json([])
    evidence = collect(tmp_path, f'[[alertmanager]]\nurl = "{httpserver.url_for("")}"')
    assert quoted(evidence) == [("docs/queue/backlog.md", "", "Read `kubectl logs mail-0`.")]
