"""Lists in pagerduty_api.json what PagerDuty's OpenAPI description says of the calls that the fake answers.

It keeps names, types and allowed values, and none of the description's text. Where a value may have one of several
shapes, their fields are put together: as published, no log entry fits exactly one.

python tests/support/cut_pagerduty_openapi.py CLONE_OF_PagerDuty/api-schema/reference/REST/openapiv3.json
"""

import json
import sys
from pathlib import Path

PATHS = (
    *("/incidents", "/incidents/{id}/alerts", "/incidents/{id}/log_entries", "/incidents/{id}/notes"),
    *("/log_entries", "/maintenance_windows", "/oncalls"),
)
# What may be included in place of a reference is a whole service or user, with hundreds of fields.
DEEPEST = 4
OF_REFERENCES = ("id", "type", "summary", "self", "html_url")
REFERENCES = (
    *("service", "escalation_policy", "teams[]", "assignee", "acknowledger", "last_status_change_by"),
    *("first_trigger_log_entry", "priority"),
)


def cut(spec):
    def follow(node):
        while "$ref" in node:
            steps, node = node["$ref"].split("/")[1:], spec
            for step in steps:
                node = node[int(step) if isinstance(node, list) else step]
        return node

    def walk(node, path, fields, *, is_certain=True):
        node, field = follow(node), fields.setdefault(path, {})

        def add(key, values):
            if values:
                field[key] = sorted({*field.get(key, ()), *values})

        add("types", [node["type"]] if "type" in node else ())
        add("types", ["null"] * node.get("nullable", False))
        add("values", node.get("enum"))
        add("required", node.get("required") if is_certain else ())
        for part in node.get("allOf", ()):
            walk(part, path, fields, is_certain=is_certain)
        for part in (*node.get("oneOf", ()), *node.get("anyOf", ())):
            walk(part, path, fields, is_certain=False)
        if "items" in node:
            walk(node["items"], f"{path}[]", fields)
        is_reference = path.rpartition(".")[2] in REFERENCES
        for name, child in node.get("properties", {}).items() if path.count(".") < DEEPEST else ():
            if name and (name in OF_REFERENCES or not is_reference):
                walk(child, f"{path}.{name}", fields)

    calls = {}
    for path in PATHS:
        operation, fields = spec["paths"][path]["get"], {}
        walk(follow(operation["responses"]["200"])["content"]["application/json"]["schema"], "", fields)
        query = {p["name"]: follow(p["schema"]) for p in map(follow, operation["parameters"]) if p["in"] == "query"}
        calls[path] = {"query": {name: schema.get("enum") for name, schema in query.items()}, "reply": fields}
    return calls


if __name__ == "__main__":
    calls = cut(json.loads(Path(sys.argv[1]).read_text(encoding="utf-8")))
    lines = ",\n".join(f"{json.dumps(path)}:{json.dumps(call, separators=(',', ':'))}" for path, call in calls.items())
    Path(__file__).with_name("pagerduty_api.json").write_text(f"{{\n{lines}\n}}\n", encoding="utf-8")
