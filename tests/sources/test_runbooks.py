import pytest

from handoff.sources.runbooks import first_step
from tests.support.changes import collect, errors

CONFIG = '[runbooks]\ndirectory = "runbooks"'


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
        ("1. Clear it:\n   ```\n   cd /tmp\n   rm -r *\n   ```", "Clear it:"),
        ("1. Open the [board](https://x.example) <b>now</b>.", "Open the board now."),
        ("# Disk\n\n<!-- a draft -->\n\nDrain the node.", "Drain the node."),
        ("# Disk\n## Meaning\nThe disk is full.\n## Owners\n- dan", ""),
        ("1.\n", ""),
        ("", ""),
    ],
)
def test_the_first_step_is_one_line_and_a_description_is_none(markdown, step):
    assert first_step(markdown) == step


def test_a_long_step_is_never_cut_inside_a_command():
    assert first_step(f"1. Run `rm -r /var/{'x' * 300}` at once") == "Run …"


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
