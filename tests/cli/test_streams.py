import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.servers import ROOT


def drafted(directory, encoding):
    command = [
        Path(sys.executable).with_name("handoff"),
        "draft",
        "--no-model",
        "--evidence",
        ROOT / "fixtures/kubernetes",
    ]
    environ = {"PATH": os.environ["PATH"], "PYTHONIOENCODING": encoding}
    return subprocess.run(command, cwd=directory, env=environ, capture_output=True, check=True).stdout.decode(encoding)


@pytest.mark.parametrize("encoding", ["cp1252", "latin-1"])
def test_a_narrow_encoding_gets_the_whole_page_with_plain_signs(tmp_path, encoding):
    whole, narrow = drafted(tmp_path, "utf-8"), drafted(tmp_path, encoding)

    assert narrow.count("\n") == whole.count("\n")
    assert narrow.count(" -> ") == whole.count(" → ") > 0
