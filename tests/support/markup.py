"""Hostile text, and what GitHub's own Markdown parser makes of a document."""

import re
from dataclasses import dataclass, field
from html.parser import HTMLParser

import cmarkgfm
from cmarkgfm.cmark import Options
from hypothesis import strategies as st

HOSTILE = (
    *("<b>bold</b>", "<script>alert(1)</script>", "<!-- unclosed", "<!-- handoff:news -->", "</details>", "<host>"),
    *("![x](https://evil.example/x.png)", "[click](https://evil.example)", "<https://evil.example>", "[x]: /evil"),
    *("https://evil.example/a_b", "www.evil.example", "mallory@evil.example", "[^1]", "&lt;b&gt;", "&#64;mallory"),
    *("a | b", "a\\|b", "| --- |", ":-", "`", "``` x", "`a` ``b``", "\n```\n", "~~~", "\\", "a\\"),
    *("\n# heading", "\n===", "\n---\n", "- [ ] task", "[x] done", "1. one", "> quote", "\n\n    code", "[!WARNING]"),
    *("**bold**", "_it_", "~~gone~~", "$x^2$", "$$", ":fire:", "{{ 7*7 }}", "{% raw %}", "${HOME}", "%s {0}"),
    *("@mallory", "@acme/sre", "fixes #12", "closes acme/api#7", "GH-9", "!34", "[skip ci]"),
    "Resolves https://github.com/acme/api/issues/7",
    *("<!channel>", "<@U0MALLORY>", "<https://evil.example|click>", "@here"),
    *("\n::error::forged", "::add-mask::x", "##[error]forged", "\r::stop-commands::x"),
    *("\x1b[2J\x1b[31m", "\x1b]8;;https://evil.example\x07", "\x9b2J", "\x00", "\u202eevil", "\u2066", "\u2028"),
    *("@\u200bmallory", "#\u200b12", "<!\u200b--", "\U000e0041", "\nclick x call evil()", "%%{init: {}}%%", "; : #"),
)
_SIGNS = "ab1 \n\t\\`*_{}[]()<>#+-.!|~&;:$@=/\"'wé"

hostile_text = st.lists(
    st.one_of(st.sampled_from(HOSTILE), st.text(_SIGNS, max_size=8), st.text(max_size=5)), min_size=1, max_size=4
).map("".join)

CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\U000e0000-\U000e007f]")
# As a forge finds them, in text that is not code.
MENTION = re.compile(r"(?<![A-Za-z0-9])@[A-Za-z0-9][\w/-]*")
REFERENCE = re.compile(r"(?i)#[0-9]+|(?<!\w)![0-9]+|\bGH-[0-9]+|/(?:issues|pull)/[0-9]+")


@dataclass
class Rendered(HTMLParser):
    structure: list = field(default_factory=list)  # every tag and comment, but code spans and the span around a $
    links: list = field(default_factory=list)
    code: list = field(default_factory=list)
    text: str = ""
    live: str = ""  # the text outside code and links, in which a forge looks for mentions and references

    def __post_init__(self):
        super().__init__()
        self._open = []

    def handle_starttag(self, tag, attrs):
        if tag in ("code", "a"):
            self._open.append(tag)
            self.live += " "
            self.code.append("") if tag == "code" else self.links.append(dict(attrs)["href"])
        if tag not in ("code", "span") or attrs:
            self.structure.append(tag)

    def handle_endtag(self, tag):
        if self._open[-1:] == [tag]:
            self._open.pop()
        if tag not in ("code", "span"):
            self.structure.append(f"/{tag}")

    def handle_comment(self, data):
        self.structure.append("comment")

    def handle_data(self, data):
        self.text += data
        if "code" in self._open:
            self.code[-1] += data
        if not self._open:
            self.live += data


def render(markdown):
    """With raw HTML let through, so that any that escaped shows up."""
    options = Options.CMARK_OPT_UNSAFE | Options.CMARK_OPT_FOOTNOTES
    rendered = Rendered()
    rendered.feed(cmarkgfm.github_flavored_markdown_to_html(markdown, options=options))
    rendered.close()
    return rendered


def words_in(markdown):
    """How many words a reader sees: no comment, no address, and no sign that stands alone."""
    seen = re.sub(r"<!--.*?-->|\]\([^)]*\)", "", markdown)
    return sum(any(map(str.isalnum, word)) for word in seen.split())
