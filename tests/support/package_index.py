"""A package index on loopback (PEP 503), which is also a proxy for itself under any name."""

import base64
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit


class PackageIndex(ThreadingHTTPServer):
    """Serves the wheels in `directory`. `downloads` holds (client, project), such as ("pip", "uv")."""

    def __init__(self, directory, *, tls=None, login=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.wheels = {wheel.name: wheel for wheel in directory.iterdir()}
        self.authorization = login and f"Basic {base64.b64encode(login.encode()).decode()}"
        self.downloads = set()
        self.address = f"127.0.0.1:{self.server_port}"
        self.url = f"{'https' if tls else 'http'}://{f'{login}@' if login else ''}{self.address}/simple"
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *error):
        self.shutdown()
        self.server_close()


def _project(wheel_name):
    return wheel_name.partition("-")[0].replace("_", "-")


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        index = self.server
        kind, name = urlsplit(self.path).path.strip("/").partition("/")[::2]
        if index.authorization and self.headers["Authorization"] != index.authorization:
            self.reply(401)
        elif kind == "files" and name in index.wheels:
            index.downloads.add((re.match(r"\w+", self.headers["User-Agent"])[0], _project(name)))
            self.reply(200, index.wheels[name].read_bytes(), "application/octet-stream")
        elif links := [f'<a href="/files/{each}">{each}</a>' for each in index.wheels if _project(each) == name]:
            self.reply(200, f"<!DOCTYPE html><html><body>{''.join(links)}</body></html>".encode())
        else:
            self.reply(404)

    do_HEAD = do_GET

    def reply(self, status, body=b"", content_type="text/html"):
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    def log_message(self, *args):
        pass
