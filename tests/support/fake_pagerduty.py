"""PagerDuty on loopback. Every request and reply of its REST API is held to pagerduty_api.json.

It also takes Alertmanager's events, at `events_url`, and opens an incident for each new key.
"""

import json
import re
from datetime import UTC, datetime
from pathlib import Path

from werkzeug import Response

from tests.support.changes import Fake, reply, stamp
from tests.support.facts import at

API = json.loads(Path(__file__).with_name("pagerduty_api.json").read_text(encoding="utf-8"))
PHONE, EMAIL = "+1 415 555 0123", "on.call@example.com"
_TYPES = {dict: "object", list: "array", str: "string", bool: "boolean", int: "integer", type(None): "null"}


def faults(fields, value, path=""):
    """Where a reply departs from the description."""
    if path not in fields:
        yield f"{path} is no field"
        return
    field = fields[path]
    if _TYPES[type(value)] not in field.get("types", _TYPES.values()) or value not in field.get("values", [value]):
        yield f"{path} cannot be {value!r}"
    if isinstance(value, dict) and any(name.startswith(f"{path}.") for name in fields):
        yield from (f"{path}.{name} is missing" for name in field.get("required", ()) if name not in value)
        for name, item in value.items():
            yield from faults(fields, item, f"{path}.{name}")
    for item in value[:5] if isinstance(value, list) else ():
        yield from faults(fields, item, f"{path}[]")


def user(name):
    return {"id": f"P{len(name)}", "type": "user_reference", "summary": name}


def service(id):
    return {"id": id, "type": "service_reference", "summary": f"service-{id}"}


class Incident:
    """Each action writes to the log what PagerDuty would, with addresses where it has them."""

    def __init__(self, fields):
        self.fields, self.id = fields, fields["id"]
        self.alerts, self.notes, self.log = [], [], []

    def _log(self, kind, when, summary, **fields):
        entry = {"id": f"{self.id}-{len(self.log)}", "type": f"{kind}_log_entry", "created_at": stamp(when)}
        about = {"incident": {"id": self.id, "type": "incident_reference"}, "service": self.fields["service"]}
        self.log.append({**entry, "summary": summary, **about, "channel": {"type": "auto"}, **fields})
        return self

    def alert(self, key, details=None, when=None):
        body = {"type": "alert_body", "details": details or {}}
        created = stamp(when) or self.fields["created_at"]
        self.alerts.append({"type": "alert", "alert_key": key, "created_at": created, "body": body})
        return self

    def notify(self, name, when):
        for kind, address in (("sms", PHONE), ("email", EMAIL)):
            channel = {"type": "auto", "notification": {"type": f"{kind}_notification", "address": address}}
            self._log("notify", when, f"Notified {name} at {address}.", user=user(name), channel=channel)
        return self

    def acknowledge(self, name, when, lapses=None):
        self.fields["acknowledgements"] = [{"at": stamp(when), "acknowledger": user(name)}]
        self.fields["pending_actions"] = [{"type": "unacknowledge", "at": stamp(lapses)}] if lapses else []
        return self._log("acknowledge", when, f"Acknowledged by {name} from {PHONE}.", agent=user(name))

    def snooze(self, name, when, until):
        self.fields["pending_actions"] = actions = [{"type": "unacknowledge", "at": stamp(until)}]
        channel = {"type": "website", "duration": int((until - when).total_seconds())}
        return self._log("snooze", when, "Snoozed.", agent=user(name), channel=channel, changed_actions=actions)

    def note(self, name, when, text, kind="user_reference"):
        self.notes.append({"content": text, "created_at": stamp(when), "user": user(name) | {"type": kind}})
        return self._log("annotate", when, f"Note added by {name}.", agent=user(name))

    def resolve(self, when, by=None):
        self.fields |= {"status": "resolved", "resolved_at": stamp(when), "pending_actions": [], "acknowledgements": []}
        return self._log("resolve", when, "Resolved.", agent=user(by) if by else self.fields["service"])


class PagerDuty(Fake):
    def __init__(self, server):
        super().__init__(server)
        self.incidents, self.windows, self.events, self.faults = [], [], [], []
        self.oncalls = []
        self.events_url = f"{self.url}/v2/enqueue"
        self.toml = f'[[incidents]]\nkind = "pagerduty"\nurl = "{self.url}"\ntoken = "pd-token"\n'

    def incident(self, title, opened, resolved=None, service_id="PSVC1", **fields):
        key = f"Q{len(self.incidents) + 1:06}"
        known = {"id": key, "type": "incident", "title": title, "status": "acknowledged", "urgency": "high"}
        known |= {"html_url": f"https://acme.pagerduty.com/incidents/{key}", "created_at": stamp(opened)}
        incident = Incident({**known, "service": service(service_id), **fields})
        self.incidents.append(incident)
        return incident.resolve(resolved) if resolved else incident

    def maintenance(self, start, end, description, services=("PSVC1",), by="carol"):
        times = {"start_time": stamp(start), "end_time": stamp(end)}
        fields = {"description": description, "services": list(map(service, services)), "created_by": user(by)}
        url = f"https://acme.pagerduty.com/maintenance_windows/W{len(self.windows)}"
        self.windows.append({"type": "maintenance_window", "html_url": url, **times, **fields})

    def on_call(self, name, start, end, level=1, schedule="PSCHED", policy="PPOLICY", email=EMAIL):
        reference = {"id": schedule, "type": "schedule_reference"}
        where = {"schedule": reference, "escalation_policy": {"id": policy, "type": "escalation_policy_reference"}}
        times = {"start": stamp(start), "end": stamp(end)}
        self.oncalls.append(({"user": user(name), "escalation_level": level, **where, **times}, email))

    def answer(self, request):
        if request.path == "/v2/enqueue":
            return self._enqueue(request.get_json(force=True))
        if request.headers.get("Authorization") != "Token token=pd-token":
            return Response(status=401)
        call, query = re.sub(r"/Q[0-9]+/", "/{id}/", request.path), request.args
        allowed = API[call]["query"]
        wrong = [name for name, value in query.items(multi=True) if value not in (allowed.get(name, [""]) or [value])]
        if wrong or int(query.get("limit", 25)) > 100:
            self.faults.append(f"{call} does not take {wrong}")
            return reply({"error": {"message": "Invalid Input Provided", "code": 2001}}, 400)
        incidents = [each for each in self.incidents if "{id}" not in call or f"/{each.id}/" in request.path]
        key = call.rpartition("/")[2]
        found = getattr(self, f"_{key}")(incidents, query)
        offset, limit = int(query.get("offset", 0)), int(query.get("limit", 25))
        page = {
            key: found[offset : offset + limit],
            "offset": offset,
            "limit": limit,
            "more": len(found) > offset + limit,
        }
        body = page if "limit" in allowed else {key: found}
        self.faults += faults(API[call]["reply"], _as_described(body) if key == "oncalls" else body)
        return reply(body)

    def _incidents(self, incidents, query):
        earliest = "" if query.get("date_range") == "all" else stamp(at("19:30", -30))
        found = [
            fields
            for fields in (incident.fields for incident in incidents)
            if fields["status"] in query.getlist("statuses[]") and fields["created_at"] >= earliest
            if _serves([fields["service"]], query)
        ]
        field, _, direction = query.get("sort_by", "created_at").partition(":")
        return sorted(found, key=lambda fields: fields[field], reverse=direction == "desc")

    def _log_entries(self, incidents, query):
        since, until = (stamp(datetime.fromisoformat(query[edge])) for edge in ("since", "until"))
        entries = (entry for incident in incidents for entry in incident.log if since <= entry["created_at"] <= until)
        return sorted(entries, key=lambda entry: entry["created_at"], reverse=True)

    def _alerts(self, incidents, query):
        return incidents[0].alerts

    def _notes(self, incidents, query):
        return incidents[0].notes

    def _maintenance_windows(self, incidents, query):
        return [window for window in self.windows if _serves(window["services"], query)]

    def _oncalls(self, incidents, query):
        since, until = (stamp(datetime.fromisoformat(query[edge])) for edge in ("since", "until"))
        whole = "users" in query.getlist("include[]")
        return [
            each | {"user": each["user"] | ({"type": "user", "email": email} if whole else {})}
            for each, email in self.oncalls
            if (each["start"] or "") <= until and since < (each["end"] or "9")
            if all(
                each[kind]["id"] in (query.getlist(f"{kind}_ids[]") or [each[kind]["id"]])
                for kind in ("schedule", "escalation_policy")
            )
        ]

    def _enqueue(self, event):
        """A later trigger with an open key changes nothing that can be read back."""
        now, key = datetime.now(UTC), event["dedup_key"]
        same = [i for i in self.incidents if i.fields["status"] != "resolved" and i.alerts[0]["alert_key"] == key]
        if event["event_action"] == "trigger" and not same:
            payload = event["payload"]
            self.incident(payload["summary"], now).alert(key, payload["custom_details"]).notify("bob", now)
        elif event["event_action"] == "resolve" and same:
            same[0].resolve(now)
        self.events.append(event)
        return reply({"status": "success", "message": "Event processed", "dedup_key": key}, 202)


def _as_described(page):
    """The description's types lack what its text allows: a whole user, and null for a start or an end."""
    plain = ({k: v for k, v in each.items() if v} | {"user": user(each["user"]["summary"])} for each in page["oncalls"])
    return page | {"oncalls": list(plain)}


def _serves(services, query):
    wanted = query.getlist("service_ids[]")
    return not wanted or any(each["id"] in wanted for each in services)
