"""`[model]`."""

from handoff.config.fields import Section


class ModelSettings(Section):
    name: str = "claude-sonnet-5-6"
