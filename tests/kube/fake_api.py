"""An API server on loopback that stores objects by path. The live tests cover the real one."""

import asyncio
import json
import re
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

from rayserve_infra.kube.api import connect
from rayserve_infra.kube.credentials import Credentials


def merge_patch(target, patch):
    if not isinstance(patch, dict):
        return patch
    merged = dict(target or {}) | {key: merge_patch((target or {}).get(key), value) for key, value in patch.items()}
    return {key: value for key, value in merged.items() if value is not None}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        path = self.path.partition("?")[0]
        self.server.tokens.append(self.headers["Authorization"])
        if self.server.failures.get(path):
            return self.reply(*self.server.failures[path].pop(0))
        if path not in self.server.objects:
            return self.reply(404, {})
        found = self.server.objects[path]
        for selector in parse_qs(urlsplit(self.path).query).get("labelSelector", []):
            key, value, several = re.match(r"([^= ]+)(?:=([^,]*)| in \((.*?)\))", selector).groups()
            values = several.split(",") if several else [value]
            found = {"items": [item for item in found["items"] if item["metadata"]["labels"].get(key) in values]}
        return self.reply(200, found)

    def do_PATCH(self):
        path, objects = self.path.partition("?")[0], self.server.objects
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.server.rivals:
            objects[path] = merge_patch(objects[path], self.server.rivals.pop(0))
        if "apply" in self.headers["Content-Type"]:
            objects[path] = body | {"status": {"conditions": [{"type": "Established", "status": "True"}]}}
        elif body["metadata"]["resourceVersion"] != objects[path]["metadata"]["resourceVersion"]:
            return self.reply(409, {"message": "the object has been modified"})
        else:
            objects[path] = merge_patch(objects[path], body)
        self.server.written.append(path.rpartition("/")[2])
        return self.reply(200, objects[path])

    def do_PUT(self):
        self.server.written.append(self.path)
        self.reply(200, {})

    do_DELETE = do_PUT  # noqa: N815

    def reply(self, status, body):
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def date_time_string(self, _=None):
        return super().date_time_string(self.server.now)

    def log_message(self, *_):
        pass


class FakeApi(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.objects, self.failures = {}, {}
        self.written, self.tokens, self.now = [], [], None
        self.rivals = []  # Someone else's edits, each landing just before one of ours.

    def kubeconfig(self, user=None):
        return json.dumps(
            {
                "contexts": [{"name": "fake", "context": {"cluster": "fake", "user": "fake"}}],
                "clusters": [{"name": "fake", "cluster": {"server": f"http://127.0.0.1:{self.server_port}"}}],
                "users": [{"name": "fake", "user": user or {"token": "t"}}],
            }
        )

    @property
    def credentials(self):
        return Credentials(self.kubeconfig(), "fake")

    def run(self, work, *arguments, credentials=None):
        async def connected():
            async with connect(credentials or self.credentials) as api:
                return await work(api, *arguments)

        return asyncio.run(connected())


@contextmanager
def serving():
    with FakeApi() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()
