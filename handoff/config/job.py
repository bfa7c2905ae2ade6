"""What a command works with. It is put together once, at the top, and passed down."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from urllib.parse import urlsplit

from handoff.config import Config
from handoff.system.redact import Redactor

_SECRET_ENDINGS = ("TOKEN", "API_KEY", "PASSWORD", "SECRET", "SECRET_ACCESS_KEY", "WEBHOOK_URL")


@dataclass(frozen=True)
class Job:
    config: Config
    environ: Mapping[str, str]
    now: datetime

    @cached_property
    def redactor(self) -> Redactor:
        ambient = (value for name, value in self.environ.items() if name.endswith(_SECRET_ENDINGS))
        secrets = [*self.config.secrets(), *ambient]
        # A server's error page often repeats the path of a secret address without its host.
        paths = [urlsplit(secret).path for secret in secrets if secret.startswith(("http://", "https://"))]
        return Redactor([*secrets, *(path for path in paths if len(path) > 16)], self.config.redact)
