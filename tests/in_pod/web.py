"""A web server on loopback that gives prepared replies."""

import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Reply:
    body: bytes = b""
    status: int = 200
    headers: dict = field(default_factory=dict)
    cut_at: int | None = None
    ranges: bool = True


def redirect(location, headers=None):
    return Reply(status=302, headers={"Location": location, **(headers or {})})


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append((self.path, self.headers))
        replies = self.server.replies.get(self.path, [Reply(status=404)])
        reply = replies.pop(0) if len(replies) > 1 else replies[0]
        status, body = reply.status, reply.body
        if status == 200 and reply.ranges and self.headers["Range"]:
            body = body[int(self.headers["Range"].removeprefix("bytes=").rstrip("-")) :]
            status = 206 if body else 416
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **reply.headers}.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body[: reply.cut_at])

    def do_HEAD(self):
        self.do_GET()

    def log_message(self, *_):
        pass


class Web(ThreadingHTTPServer):
    def __init__(self, tls=None):
        super().__init__(("127.0.0.1", 0), Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}"
        self.replies, self.requests = {}, []
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def serve(self, path, *replies):
        """One for each request. The last is repeated."""
        self.replies[path] = list(replies)
        return self.url + path

    def sent(self, header):
        return [headers[header] for _, headers in self.requests]
