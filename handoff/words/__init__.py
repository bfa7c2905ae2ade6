"""Every sentence of the page, the pull request and the chat: one gettext catalogue for each language.

Code passes a sentence's code and its values, and never builds a sentence from pieces, because the order of the pieces
differs between languages. `catalogues/en.po` says how an entry is written.
"""

from handoff.words.catalogue import ENGLISH, SLOT, Words
from handoff.words.clock import Clock

__all__ = ["ENGLISH", "SLOT", "Clock", "Words"]
