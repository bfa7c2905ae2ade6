"""`handoff schema`."""

import json

from handoff.cli.app import DONE, App, command
from handoff.config import Config


@command("schema")
def schema(app: App) -> int:
    """Print the JSON Schema of the config, for editors."""
    described = {"$schema": "https://json-schema.org/draft/2020-12/schema", **Config.model_json_schema()}
    app.print(json.dumps(described, indent=2))
    return DONE
