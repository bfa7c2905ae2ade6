"""What it takes to install the package with no network."""

import re
import shutil
import subprocess
from importlib import metadata
from pathlib import Path

from tests.support.servers import ROOT

_NEEDED = ("pyproject.toml", "README.md", "action.yml", "action", "requirements", "handoff", "fixtures", ".gitignore")


def git(directory, *args):
    identity = ["-c", "user.name=Tester", "-c", "user.email=tester@example.com"]
    return subprocess.run(
        ["git", *identity, *map(str, args)], cwd=directory, check=True, capture_output=True, text=True
    ).stdout.strip()


def copy_project(target):
    """What is needed of this checkout to install it, committed or not."""
    target.mkdir(parents=True, exist_ok=True)
    for name in _NEEDED:
        if (ROOT / name).is_dir():
            shutil.copytree(ROOT / name, target / name, ignore=shutil.ignore_patterns("__pycache__"))
        else:
            shutil.copy(ROOT / name, target / name)
    return target


def offline_environment(directory):
    """Variables under which pip finds requirements/runtime.txt installed already, and nothing else, and has no index.

    So a module that needs a development dependency fails here, as it would for a user.
    """
    directory.mkdir(parents=True)
    for name in re.findall(r"(?m)^([\w.-]+)==", (ROOT / "requirements/runtime.txt").read_text()):
        try:
            distribution = metadata.distribution(name)
        except metadata.PackageNotFoundError:  # it is for another platform
            continue
        for top in {file.parts[0] for file in distribution.files} - {"..", "__pycache__"}:
            if not (directory / top).exists():
                (directory / top).symlink_to(Path(distribution.locate_file(top)))
    return {"PYTHONPATH": str(directory), "PIP_NO_INDEX": "1", "PIP_CONFIG_FILE": "/dev/null"}
