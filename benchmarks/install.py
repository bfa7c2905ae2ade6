"""The Action's install and `make demo` from nothing, beside an earlier commit. Run as `python -m benchmarks.install`.

Each run has a new copy of the project and empty caches. Packages come from wherever this machine's pip gets them.
"""

import argparse
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).parents[1]
RELEASE = "f5f1150"  # 0.1.0, which installs with pip alone
TARGET = 1 / 3
COMMANDS = {"The Action's install": ["bash", "action/install.sh"], "make demo": ["make", "demo"]}


def measure(commit: str, command: list[str]) -> tuple[float, float]:
    """Seconds on the clock, and of CPU."""
    with tempfile.TemporaryDirectory() as scratch:
        project = Path(scratch, "project")
        project.mkdir()
        archive = subprocess.run(["git", "archive", commit], cwd=ROOT, check=True, capture_output=True).stdout
        subprocess.run(["tar", "-x"], cwd=project, input=archive, check=True)
        python = str(Path(sys.base_prefix, "bin/python3"))
        environ = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"} | {
            "PIP_CACHE_DIR": f"{scratch}/pip",
            "UV_CACHE_DIR": f"{scratch}/uv",
            "TMPDIR": scratch,
            "PYTHON": python,
            "HANDOFF_PYTHON": python,
            "RUNNER_TEMP": scratch,
            "GITHUB_ACTION_PATH": str(project),
            "GITHUB_OUTPUT": os.devnull,
        }
        began, used = time.perf_counter(), _cpu()
        done = subprocess.run(command, cwd=project, env=environ, capture_output=True, text=True)
        if done.returncode or "Trying pip" in done.stderr:
            sys.exit(f"{' '.join(command)} went wrong at {commit}:\n{done.stderr}")
        return time.perf_counter() - began, _cpu() - used


def _cpu() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--against", default=RELEASE, help="the commit to compare HEAD with")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    print(f"{f'median of {options.rounds}':<22}{options.against:>22}{'HEAD':>22}")
    met = True
    for name, command in COMMANDS.items():
        # In turns, so that a busy moment does not fall on one commit alone.
        turns = [[measure(commit, command) for commit in (options.against, "HEAD")] for _ in range(options.rounds)]
        before, now = ([statistics.median(turn[side][n] for turn in turns) for n in (0, 1)] for side in (0, 1))
        times = "".join(f"{f'{clock:.1f} s (CPU {cpu:.1f} s)':>22}" for clock, cpu in (before, now))
        print(f"{name:<22}{times}  {now[0] / before[0]:.2f} times (CPU {now[1] / before[1]:.2f}), at most {TARGET:.2f}")
        met &= now[0] <= before[0] * TARGET
    print("Every target was met." if met else "A target was missed.")
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
