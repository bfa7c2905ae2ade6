"""A person's Markdown, printed on another page."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from handoff.document.phrases import Phrases
from handoff.document.sections.notes import list_item
from handoff.domain.memory import Memory, Note, Task
from tests.support import facts
from tests.support.markup import CONTROLS, HOSTILE, MENTION, REFERENCE, hostile_text, render

SAID = {"shift": "2026-03-01-night", "author": "dan"}
SIGNED = " (dan, [1 Mar](2026-03-01-night.md))"


@pytest.mark.parametrize(
    ("written", "printed"),
    [
        ("__a__ _b_ ~c~ <kbd>d</kbd>", "**a** *b* ~~c~~ <kbd>d</kbd>"),
        ("<b>原因：</b>磁盘", "<strong>原因：</strong>磁盘"),
        ("ask @ops about #12", "ask `@ops` about `#12`"),
        ("drain <node> </details> <b>", "drain \\<node> \\</details> \\<b>"),
        ("![graph](https://a.example/g.png)", "[graph](https://a.example/g.png)"),
        ("[mail](mailto:a@b.example)", "mail (`mailto:a@b.example`)"),
        (
            "(https://a.example/x_y), www.a.example",
            "(<https://a.example/x_y>), [`www.a.example`](http://www.a.example)",
        ),
        (f"[long](https://a.example/{'x' * 900})", f"[long](https://a.example/{'x' * 900})"),
        ("[a](../docs/a.md) [b](/b/)", "[a](../docs/a.md) [b](../b/)"),
        ("## Plan", "**Plan**"),
    ],
)
def test_a_note_keeps_its_meaning(written, printed):
    markdown, _ = list_item(Phrases(facts.findings()), Note(id="n", text=written, **SAID))
    assert markdown == f"- {printed}{SIGNED}\n"


def test_what_stands_under_a_note_stays_under_it():
    note = Note(id="n", text="Compare:\n\n| a | b |\n|:-|-|\n| `x \\| y` | @ops |\n\n```mermaid\npie\n```", **SAID)
    markdown, lines = list_item(Phrases(facts.findings()), note)
    assert (
        markdown == f"- Compare:{SIGNED}\n\n  | a | b |\n  |---|---|\n  | `x \\| y` | `@ops` |\n\n  ```\n  pie\n  ```\n"
    )
    assert [(line.block, line.role, line.author) for line in lines] == [("notes", "comment", "dan")] * 9


def page_with(text):
    notes = [Note(id=name, text=text, alerts=(name,), **SAID) for name in ("Disk", "Over")]
    memory = Memory(recalled=notes, comments=notes[:1], tasks=[Task(id="t", text=text, **SAID)])
    alerts = facts.series("Disk", "10:00-"), facts.series("Over", "10:00-10:30")
    return facts.handoff_of(facts.evidence(*alerts, memory=memory))


def outline(markdown):
    """Every tag but those within list items, and paragraphs, which a blank line adds to a list."""
    found, depth = [], 0
    for tag in render(markdown).structure:
        depth -= tag == "/li"
        found += [tag] * (depth == 0)
        depth += tag == "li"
    return found


def assert_stays_in_its_item(text):
    page = page_with(text)
    shown = render(page.markdown)
    assert outline(page.markdown) == outline(page_with("plain").markdown), page.markdown
    assert len(page.lines) == page.markdown.count("\n")
    assert not (MENTION.search(shown.live) or REFERENCE.search(shown.live) or CONTROLS.search(page.markdown))
    assert not {"img", "script", "h1"} & set(shown.structure[2:])
    assert shown.structure.count("comment") == 1


@pytest.mark.parametrize("text", HOSTILE)
def test_no_markup_reaches_out_of_its_item(text):
    assert_stays_in_its_item(text)


@settings(max_examples=60)
@given(st.lists(hostile_text, min_size=1, max_size=4).map("\n".join))
def test_arbitrary_markdown_stays_in_its_item(text):
    assert_stays_in_its_item(text)
