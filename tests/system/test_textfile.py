import codecs

import pytest
from hypothesis import given
from hypothesis import strategies as st

from handoff.domain.errors import SourceError
from handoff.system.textfile import decode, read_text

TEXT = "app,author\ncheckout,Zoë “Z” Müller\n"


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r", "\r\r\n"])
@pytest.mark.parametrize(
    ("mark", "encoding"),
    [
        *(("", name) for name in ("utf-8", "utf-16-le", "utf-16-be", "cp1252")),
        *(("\ufeff", name) for name in ("utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be")),
    ],
)
def test_every_way_of_saving_gives_the_same_text(mark, encoding, line_end):
    assert decode((mark + TEXT.replace("\n", line_end)).encode(encoding)) == TEXT


@pytest.mark.parametrize(
    "data",
    [
        pytest.param(TEXT.encode() + TEXT.encode("cp1252"), id="two encodings"),
        pytest.param(TEXT.encode("utf-8-sig") * 2, id="two files joined"),
        pytest.param(b"\0" * 333 + TEXT.encode() * 2, id="truncated under its writer"),
        pytest.param(b"\0" * 4096 + TEXT.encode() * 2, id="truncated long ago"),
    ],
)
def test_a_log_that_several_programs_wrote_loses_no_line(data):
    assert decode(data) == TEXT * 2


def test_a_mark_before_windows_text_is_dropped():
    assert decode(codecs.BOM_UTF8 + "Zoë\n".encode("cp1252")) == "Zoë\n"


def test_utf_16_that_was_cut_in_a_character_keeps_the_rest():
    assert decode(TEXT.encode("utf-16")[:-1]).startswith(TEXT[:-1])


@given(st.binary())
def test_any_bytes_give_text_that_can_be_saved(data):
    assert b"\r" not in decode(data).encode()


def test_a_file_is_read_up_to_its_limit_and_refused_past_it(tmp_path):
    path = tmp_path / "deploys.csv"
    path.write_text("x" * 2000)
    assert len(read_text(path, limit=2000)) == 2000
    with pytest.raises(SourceError, match=r"TooLarge: deploys\.csv is over 1,999 bytes"):
        read_text(path, limit=1999)


@pytest.mark.parametrize(("name", "kind"), [("missing.csv", "FileNotFoundError"), ("", "IsADirectoryError")])
def test_a_file_that_cannot_be_read_says_why(tmp_path, name, kind):
    with pytest.raises(SourceError, match=f"^{kind}: "):
        read_text(tmp_path / name)
