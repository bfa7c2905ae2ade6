"""Which languages there are: one for each catalogue. The config must know, and lies below `handoff.words`."""

from pathlib import Path

CATALOGUES = Path(__file__).parents[1] / "words" / "catalogues"


def languages() -> list[str]:
    return sorted(path.stem for path in CATALOGUES.glob("*.po"))
