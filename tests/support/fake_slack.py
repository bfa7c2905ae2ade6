"""Slack on loopback: an incoming webhook and the Web API methods that we call, with Slack's limits.

Built from docs.slack.dev. The limit on all blocks together is undocumented; users report about 13,000 characters.
"""

import json
import re
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

_SCOPES = {
    "auth.test": None,
    "chat.postMessage": "chat:write",
    "chat.update": "chat:write",
    "pins.add": "pins:write",
    "pins.remove": "pins:write",
    "pins.list": "pins:read",
}


class _Refusal(Exception):
    pass


def walk(node):
    """Every object in a payload, in reading order."""
    if isinstance(node, dict):
        yield node
        node = list(node.values())
    for child in node if isinstance(node, list) else ():
        yield from walk(child)


@dataclass
class Message:
    ts: str
    payload: dict
    bot_id: str = "B0HANDOFF"
    updates: int = 0
    notified: list = field(default_factory=list)  # who was mentioned when it was posted: an edit notifies nobody

    def elements(self, kind):
        return [node for node in walk(self.payload.get("blocks", [])) if node.get("type") == kind]

    @property
    def mentions(self):
        return [element["user_id"] for element in self.elements("user")]

    @property
    def links(self):
        return [element["url"] for element in self.elements("link")]

    @property
    def text(self):
        """What a reader sees."""
        shown = {"user": "<@{user_id}>", "text": "{text}", "link": "{text}", "rich_text_section": "\n"}
        shown |= {"rich_text_quote": "\n", "rich_text_preformatted": "\n"}
        nodes = walk(self.payload.get("blocks", []))
        return "".join(shown.get(node.get("type"), "").format_map(node) for node in nodes).strip()


class FakeSlack:
    """A context manager. `messages` is the channel, threads included; `pins` holds the `ts` of what is pinned."""

    token = "xoxb-" + "0000-0000-fakefakefake"
    channel = "C0ONCALL"
    _hook = "/services/T0000/B0000/" + "fakefakefakefakefakefake"

    def __init__(self):
        self.messages, self.pins, self.calls = [], [], []
        self.scopes = {"chat:write", "pins:read", "pins:write"}
        self.most_characters = 13_000
        self._failures = {}
        self._lock = threading.Lock()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), self._handler())
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        self.webhook, self.api_url = self.url + self._hook, f"{self.url}/api"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *error):
        self._server.shutdown()
        self._server.server_close()

    def config(self, bot=False):
        """The `[slack]` table that points here."""
        if bot:
            return f'[slack]\ntoken = "{self.token}"\nchannel = "{self.channel}"\napi_url = "{self.api_url}"\n'
        return f'[slack]\nwebhook = "{self.webhook}"\n'

    def fail(self, method, error, *, status=200, times=1, headers=None):
        """The next calls of a method, or of "webhook", are refused and not carried out."""
        self._failures.setdefault(method, []).extend([(status, error, headers or {})] * times)

    def add_pinned(self, payload, bot_id):
        """What someone else posted and pinned."""
        message = self._store(payload, bot_id)
        self.pins.append(message.ts)
        return message

    def _answer(self, verb, target, headers, body):
        url = urlsplit(target)
        method = url.path.removeprefix("/api/") if url.path.startswith("/api/") else "webhook"
        self.calls.append(method)
        if self._failures.get(method):
            status, error, extra = self._failures[method].pop(0)
            return status, error if method == "webhook" or status >= 500 else {"ok": False, "error": error}, extra
        is_json = verb == "POST" and headers.get("Content-Type", "").startswith("application/json")
        # Methods that only read ignore a JSON body.
        arguments = json.loads(body) if is_json and method != "pins.list" else dict(parse_qsl(url.query))
        try:
            if method == "webhook":
                if url.path != self._hook:
                    return 404, "no_service", {}
                self._store(self._checked(arguments))
                return 200, "ok", {}
            _require(method in _SCOPES, "unknown_method")
            _require(headers.get("Authorization") == f"Bearer {self.token}", "invalid_auth")
            _require(_SCOPES[method] in {None, *self.scopes}, "missing_scope")
            _require(method == "auth.test" or arguments.get("channel") == self.channel, "channel_not_found")
            return 200, {"ok": True, **self._call(method, arguments)}, {"X-OAuth-Scopes": ",".join(self.scopes)}
        except _Refusal as refusal:
            return (400, str(refusal), {}) if method == "webhook" else (200, {"ok": False, "error": str(refusal)}, {})

    def _call(self, method, arguments):
        if method == "auth.test":
            return {"team": "Acme", "user": "handoff", "user_id": "U0HANDOFF", "bot_id": "B0HANDOFF"}
        if method == "chat.postMessage":
            return {"channel": self.channel, "ts": self._store(self._checked(arguments)).ts}
        if method == "pins.list":
            pinned = [{**m.payload, "ts": m.ts, "bot_id": m.bot_id} for m in self.messages if m.ts in self.pins]
            return {"items": [{"type": "message", "channel": self.channel, "message": m} for m in pinned]}
        ts = arguments.get("ts" if method == "chat.update" else "timestamp")
        message = next((message for message in self.messages if message.ts == ts), None)
        _require(message, "message_not_found")
        if method == "chat.update":
            _require(message.bot_id == "B0HANDOFF", "cant_update_message")
            message.payload |= self._checked(arguments)
            message.updates += 1
        elif method == "pins.add":
            _require(ts not in self.pins, "already_pinned")
            self.pins.append(ts)
        else:
            _require(ts in self.pins, "no_pin")
            self.pins.remove(ts)
        return {"channel": self.channel, "ts": ts}

    def _store(self, payload, bot_id="B0HANDOFF"):
        message = Message(f"1772476440.{len(self.calls):03}{len(self.messages):03}", payload, bot_id)
        message.notified = sorted({*message.mentions, *re.findall(r"<[@!]([^>]+)>", payload.get("text", ""))})
        self.messages.append(message)
        return message

    def _checked(self, payload):
        blocks = payload.get("blocks", [])
        _require(payload.get("text") or blocks, "no_text")
        _require(len(payload.get("text", "")) <= 4_000, "msg_too_long")
        _require(len(blocks) <= 50 and all(map(_is_block, blocks)), "invalid_blocks")
        strings = (node.get(key) for node in walk(blocks) for key in ("text", "url"))
        _require(sum(len(s) for s in strings if isinstance(s, str)) <= self.most_characters, "msg_blocks_too_long")
        return payload

    def _handler(self):
        slack = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                with slack._lock:
                    status, answer, headers = slack._answer(self.command, self.path, self.headers, body)
                data = (answer if isinstance(answer, str) else json.dumps(answer)).encode()
                self.send_response(status)
                for name, value in {"Content-Length": str(len(data)), **headers}.items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(data)

            do_GET = do_POST

            def log_message(self, *args):
                pass

        return Handler


def _require(condition, error):
    if not condition:
        raise _Refusal(error)


def _all(node, is_valid):
    return bool(node.get("elements")) and all(map(is_valid, node["elements"]))


def _is_block(block):
    if len(block.get("block_id", "")) > 255:
        return False
    return block.get("type") == "rich_text" and _all(block, _is_part)


def _is_part(part):
    if part.get("type") == "rich_text_list":
        is_shaped = part.get("style") in ("bullet", "ordered") and 0 <= part.get("indent", 0) <= 8
        return is_shaped and _all(part, lambda item: item.get("type") == "rich_text_section" and _is_part(item))
    kinds = ("rich_text_section", "rich_text_quote", "rich_text_preformatted")
    return part.get("type") in kinds and _all(part, _is_inline)


def _is_inline(element):
    if not set(element.get("style", {})) <= {"bold", "italic", "strike", "code"}:
        return False
    if element.get("type") == "user":
        return bool(re.fullmatch(r"[UW][A-Z0-9]+", element.get("user_id", "")))
    if element.get("type") == "link":
        return bool(re.match(r"(?i)https?://", element.get("url", "")))
    return element.get("type") == "text" and bool(element.get("text")) and "url" not in element
