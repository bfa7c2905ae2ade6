"""Reads text as people's editors and spreadsheets save it."""

import codecs
from pathlib import Path

from handoff.domain.errors import SourceError

MAX_FILE_BYTES = 64 * 2**20

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


def read_text(path: Path, *, limit: int = MAX_FILE_BYTES) -> str:
    return decode(read_bytes(path, limit=limit))


def read_bytes(path: Path, *, limit: int = MAX_FILE_BYTES) -> bytes:
    """Raises SourceError when the file is missing, unreadable or over `limit` bytes."""
    try:
        with path.open("rb") as file:
            data = file.read(limit + 1)
    except OSError as error:
        raise SourceError(type(error).__name__, f"{path.name}: {error.strerror}") from error
    if len(data) > limit:
        size = f"{limit / 2**20:.3g} MB" if limit >= 2**20 else f"{limit:,} bytes"
        raise SourceError("TooLarge", f"{path.name} is over {size}")
    return data


def decode(data: bytes) -> str:
    """UTF-8, UTF-16 or UTF-32, else Windows-1252; without a byte order mark, and with LF line ends."""
    try:
        text = data.decode(_encoding(data))
    except UnicodeDecodeError:
        text = _mend(data)
    text = text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
    # A log that was truncated under its writer begins with zeros, and files that were joined keep their marks.
    return text.lstrip("\0\ufeff").replace("\n\ufeff", "\n")


def _encoding(data: bytes) -> str:
    for mark, encoding in _MARKS:
        if data.startswith(mark):
            return encoding
    # Without a mark, UTF-16 shows as a zero on one side of each Latin letter.
    head = data[:400]
    even, odd = head[::2].count(0), head[1::2].count(0)
    if abs(odd - even) * 4 > len(head) and min(odd, even) * 4 < max(odd, even):
        return "utf-16-le" if odd > even else "utf-16-be"
    return "utf-8"


def _mend(data: bytes) -> str:
    encoding = _encoding(data)
    if encoding != "utf-8":
        return data.decode(encoding, errors="replace")
    # Line by line, because a log that several machines append to can mix the two.
    return "".join(map(_utf8_or_windows, data.splitlines(keepends=True)))


def _utf8_or_windows(line: bytes) -> str:
    try:
        return line.decode()
    except UnicodeDecodeError:
        return line.removeprefix(codecs.BOM_UTF8).decode("cp1252", errors="replace")
