"""Real servers on loopback, from `make servers`."""

import contextlib
import json
import os
import shutil
import socket
import subprocess
import time
from pathlib import Path

import httpx
import pytest

ROOT = Path(__file__).parents[2]
_PLACES = [ROOT / ".servers/debian/usr/bin", ROOT / ".servers/conda/bin", ROOT / ".venv/bin"]


def program(name):
    """The path of a program. Skips the test where it is not installed."""
    found = shutil.which(name, path=os.pathsep.join(map(str, _PLACES))) or shutil.which(name)
    return found or pytest.skip(f"{name} is not installed: run `make servers`")


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_for(condition, what, seconds=60):
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        with contextlib.suppress(httpx.TransportError):
            if result := condition():
                return result
        time.sleep(0.05)
    raise AssertionError(f"waited {seconds} s for {what}")


class Server:
    """A context manager. `stop` and `start` again keep the port and the data."""

    ready_path = "/-/ready"

    def __init__(self, directory):
        self.directory = Path(directory)
        self.directory.mkdir(parents=True, exist_ok=True)
        self.address = f"127.0.0.1:{free_port()}"
        self.url = f"http://{self.address}"
        self.client = httpx.Client(base_url=self.url, trust_env=False, verify=False, timeout=120)
        self.process = None

    def command(self):
        raise NotImplementedError

    def environment(self):
        return {"PATH": os.environ["PATH"], "HOME": str(self.directory)}

    def start(self):
        log = self.directory / "log"
        with log.open("ab") as output:
            self.process = subprocess.Popen(
                self.command(), cwd=self.directory, env=self.environment(), stdout=output, stderr=output
            )

        def ready():
            assert self.process.poll() is None, log.read_text()
            return self.client.get(self.ready_path).is_success

        wait_for(ready, type(self).__name__)
        return self

    def stop(self):
        if self.process:
            self.process.terminate()
            try:
                self.process.wait(20)
            except subprocess.TimeoutExpired:
                self.process.kill()
                self.process.wait()
            self.process = None

    def __enter__(self):
        return self.start()

    def __exit__(self, *error):
        self.stop()
        self.client.close()

    def write(self, name, content):
        """JSON is YAML, so configs are plain dicts."""
        (self.directory / name).write_text(json.dumps(content, ensure_ascii=False))
        return name


class Prometheus(Server):
    """Load old samples before any rule or scrape runs: after that they are out of bounds."""

    def __init__(self, directory, config=None, rule_groups=None, flags=()):
        super().__init__(directory)
        self.config, self.rule_groups, self.flags = config or {}, rule_groups, flags

    def command(self):
        config = dict(self.config)
        if self.rule_groups:
            config["rule_files"] = [self.write("rules.yml", {"groups": self.rule_groups})]
        return [
            program("prometheus"),
            f"--config.file={self.write('prometheus.yml', config)}",
            f"--web.listen-address={self.address}",
            "--web.enable-remote-write-receiver",
            "--web.enable-lifecycle",
            "--storage.tsdb.path=data",
            "--storage.tsdb.retention.time=10y",
            # Compaction during a load can lose samples.
            "--storage.tsdb.min-block-duration=60d",
            "--storage.tsdb.max-block-duration=60d",
            *self.flags,
        ]


class VictoriaMetrics(Server):
    ready_path = "/health"

    def command(self):
        return [
            program("victoria-metrics"),
            f"-httpListenAddr={self.address}",
            "-storageDataPath=data",
            "-retentionPeriod=10y",
            "-search.disableCache",
        ]


class Alertmanager(Server):
    def __init__(self, directory, config=None):
        super().__init__(directory)
        # Nothing listens on the receiver's port, and the long wait means that nothing is sent to it.
        self.config = config or {
            "route": {"receiver": "pager", "group_wait": "1d"},
            "receivers": [{"name": "pager", "webhook_configs": [{"url": f"http://127.0.0.1:{free_port()}/"}]}],
        }

    def command(self):
        return [
            program("prometheus-alertmanager"),
            f"--config.file={self.write('alertmanager.yml', self.config)}",
            f"--web.listen-address={self.address}",
            "--cluster.listen-address=",
            "--storage.path=data",
        ]

    def post(self, endpoint, body):
        """`alerts` or `silences`."""
        reply = self.client.post(f"/api/v2/{endpoint}", json=body)
        assert reply.is_success, reply.text
        return reply.json() if reply.content else None
