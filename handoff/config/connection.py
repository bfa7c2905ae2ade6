"""How to reach a server."""

from collections.abc import Iterator
from typing import Self
from urllib.parse import unquote, urlsplit

from pydantic import Field, model_validator

from handoff.config.fields import CredentialPath, Expanded, ExpandedTable, Section, Timeout, Url

_SECRET_WORDS = ("auth", "token", "key", "secret", "password", "cookie")


class Credentials(Section):
    token: Expanded = None
    """A bearer token."""
    username: Expanded = None
    password: Expanded = None
    headers: ExpandedTable = {}
    """Sent with every request, such as X-Scope-OrgID."""
    params: ExpandedTable = {}
    """Query parameters sent with every request."""
    ca_file: CredentialPath = None
    """A private certificate authority, as PEM."""
    cert: CredentialPath = None
    """A client certificate, as PEM, with its key unless `key` is set."""
    key: CredentialPath = None
    timeout: Timeout = Field("60s", validate_default=True)
    """The deadline for everything that is asked of this server."""

    @model_validator(mode="after")
    def _one_way_to_sign_in(self) -> Self:
        if self.token and self.username:
            raise ValueError("set token or username, not both")
        if self.password and not self.username:
            raise ValueError("password needs a username")
        return self

    def secrets(self) -> Iterator[str]:
        yield from filter(None, (self.token, self.password))
        for name, value in (*self.headers.items(), *self.params.items()):
            if any(word in name.lower() for word in _SECRET_WORDS):
                yield from (value, value.rpartition(" ")[2])

    def at(self, url: str) -> "Connection":
        """These credentials, for an address that the section holds under another key."""
        return Connection.model_construct(url=url, **{name: getattr(self, name) for name in Credentials.model_fields})


class Connection(Credentials):
    url: Url
    """The base address. It may hold a path."""

    def secrets(self) -> Iterator[str]:
        yield from super().secrets()
        if password := urlsplit(self.url).password:
            yield from (password, unquote(password))
