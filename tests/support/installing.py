"""What it takes to install the package with no network."""

import contextlib
import hashlib
import re
import shutil
import subprocess
import zipfile
from importlib import metadata
from pathlib import Path

from tests.support.servers import ROOT

_NEEDED = ("pyproject.toml", "README.md", "action.yml", "action", "requirements", "handoff", "fixtures", ".gitignore")
NO_INDEX = {"PIP_NO_INDEX": "1", "PIP_CONFIG_FILE": "/dev/null"}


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


def installed(requirements):
    """The distributions that requirements/NAME.txt names, from this environment."""
    for name in re.findall(r"(?m)^([\w.-]+)==", (ROOT / f"requirements/{requirements}.txt").read_text()):
        with contextlib.suppress(metadata.PackageNotFoundError):  # it is for another platform
            yield metadata.distribution(name)


def offline_environment(directory):
    """Variables under which pip finds requirements/runtime.txt installed already, and nothing else, and has no index.

    So a module that needs a development dependency fails here, as it would for a user.
    """
    directory.mkdir(parents=True)
    for distribution in installed("runtime"):
        for top in {file.parts[0] for file in distribution.files} - {"..", "__pycache__"}:
            if not (directory / top).exists():
                (directory / top).symlink_to(Path(distribution.locate_file(top)))
    return {"PYTHONPATH": str(directory), **NO_INDEX}


class Wheelhouse:
    """A folder of wheels, packed from what is installed here. Their hashes are new, so `pin` writes them down."""

    def __init__(self, directory, only=None):
        self.directory = directory
        directory.mkdir(parents=True)
        runtime = [each for each in installed("runtime") if only is None or each.name in only]
        self.pins = {"runtime": "".join(map(self._pack, runtime)), "uv": "".join(map(self._pack, installed("uv")))}
        self.variables = {"PIP_FIND_LINKS": str(directory), **NO_INDEX}

    def pin(self, project):
        for name, text in self.pins.items():
            (project / f"requirements/{name}.txt").write_text(text)
        return project

    def _pack(self, distribution):
        stem = f"{re.sub(r'[-_.]+', '_', distribution.name).lower()}-{distribution.version}"
        wheel = self.directory / f"{stem}-py3-none-any.whl"
        generated = {script.name for script in distribution.entry_points.select(group="console_scripts")}
        with zipfile.ZipFile(wheel, "w", strict_timestamps=False) as archive:
            for file in distribution.files:
                if file.parts[0] == "..":
                    if file.parent.name == "bin" and file.name not in generated:
                        archive.write(file.locate(), f"{stem}.data/scripts/{file.name}")
                elif file.match("*.dist-info/RECORD"):
                    record = str(file)
                elif "__pycache__" not in file.parts and file.name not in ("INSTALLER", "REQUESTED"):
                    archive.write(file.locate(), str(file))
            archive.writestr(record, "".join(f"{name},,\n" for name in [*archive.namelist(), record]))
        digest = hashlib.sha256(wheel.read_bytes()).hexdigest()
        return f"{distribution.name}=={distribution.version} --hash=sha256:{digest}\n"
