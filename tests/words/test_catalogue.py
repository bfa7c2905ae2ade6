import re

import pytest

from handoff.domain.prose import Piece, code, plain
from handoff.words import ENGLISH, catalogue
from tests.support.servers import ROOT

ENTRIES = catalogue.load("en").entries
SOURCE = "\n".join(
    path.read_text() for path in (ROOT / "handoff").rglob("*") if path.suffix in (".py", ".j2") and path.is_file()
)


@pytest.fixture
def say(monkeypatch):
    def fill(pattern, **values):
        monkeypatch.setitem(ENTRIES, "test", pattern if isinstance(pattern, tuple) else (pattern,))
        return ENGLISH("test", **values)

    return fill


def test_an_entry_holds_links_bold_words_and_code(say):
    text = say("See the [run{n}book]({url}), **now** or `/note` {name}", n=2, url="https://a.example", name=code("x"))

    assert [piece for piece in text if piece.kind != "words"] == [
        Piece("link", "run2book", "https://a.example"),
        Piece("strong", "now"),
        Piece("code", "/note"),
        Piece("code", "x"),
    ]


def test_a_value_is_never_read_as_markup_or_as_a_placeholder(say):
    assert say("{one}{two}", one="**{two}** [a]({two})", two="b") == (
        Piece("words", "**{two}** [a]({two})"),
        Piece("words", "b"),
    )


def test_the_count_chooses_the_form_and_is_spelled_as_a_number(say):
    forms = ("one alert", "{count} alerts")

    assert [plain(say(forms, count=count)) for count in (0, 1, 2000)] == ["0 alerts", "one alert", "2,000 alerts"]


def test_only_the_catalogue_asks_for_a_capital(say):
    assert plain(say("{Subject} and {subject}", subject="node x")) == "Node x and node x"


@pytest.mark.parametrize(
    ("quoted", "sentence"),
    [("Drain it", "“Drain it”."), ("Drain it.", "“Drain it.”"), ("磁盘已满。", "“磁盘已满。”"), ("真的？", "“真的？”")],
)
def test_a_quotation_that_ends_a_sentence_gets_no_second_full_stop(say, quoted, sentence):
    assert plain(say("{quote}.", quote=ENGLISH.quote(quoted))) == sentence


def test_every_code_in_the_source_is_in_the_catalogue():
    groups = "|".join({entry.partition(".")[0] for entry in ENTRIES})
    used = set(re.findall(rf'\b(?:say|words|_words|text|pattern|ENGLISH)\(\s*"((?:{groups})\.[\w.]+)"', SOURCE))

    assert len(used) > 10
    assert used - ENTRIES.keys() == set()


def test_every_entry_is_used():
    """A code is written out, or made from a prefix and a value, as in f"state.{state}"."""
    prefixes = tuple(re.findall(r'"([a-z_]+\.[\w.]*)(?:\{|" ~)', SOURCE))

    assert [entry for entry in ENTRIES if f'"{entry}"' not in SOURCE and not entry.startswith(prefixes)] == []
