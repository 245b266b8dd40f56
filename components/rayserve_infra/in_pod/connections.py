"""Limits the age of the connections to a Serve proxy. A busy one would else stay on an old pod until that dies."""

import os
import sys
import time
from collections import OrderedDict
from typing import Any

_FORGET_AFTER_S = 600


class AgeLimit:
    def __init__(self, app: Any, age_s: float) -> None:
        self.app, self.age_s = app, age_s
        self.opened: OrderedDict[Any, float] = OrderedDict()

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        now, opened = time.monotonic(), self.opened
        while opened and next(iter(opened.values())) < now - self.age_s - _FORGET_AFTER_S:
            opened.popitem(last=False)
        due = opened.setdefault(tuple(scope.get("client") or ()), now) + self.age_s

        async def send_and_close(message: Any) -> None:
            if message["type"] == "http.response.start" and time.monotonic() >= due:
                kept = [header for header in message.get("headers", ()) if header[0].lower() != b"connection"]
                message = {**message, "headers": [*kept, (b"connection", b"close")]}
            await send(message)

        await self.app(scope, receive, send_and_close)


def middlewares() -> list[Any]:
    from ray.serve._private.utils import call_function_from_import_path
    from starlette.middleware import Middleware

    age_s = int(os.environ["RAYSERVE_CONNECTION_AGE_S"])
    # Ray has no setting for this. The proxy reads the list when it starts its gRPC server, which is after this call.
    grpc_options = getattr(sys.modules["ray.serve._private.constants"], "DEFAULT_GRPC_SERVER_OPTIONS", [])
    grpc_options.append(("grpc.max_connection_age_ms", age_s * 1000))
    theirs = os.environ.get("RAYSERVE_THEIR_CALLBACK")
    return [*((theirs and call_function_from_import_path(theirs)) or []), Middleware(AgeLimit, age_s=age_s)]
