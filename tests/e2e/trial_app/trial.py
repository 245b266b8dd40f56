"""An application that starts at once, and fails when its arguments say so."""

import asyncio
import os
import time
from pathlib import Path

from ray import serve
from ray.serve.generated.serve_pb2 import UserDefinedResponse
from starlette.responses import StreamingResponse


@serve.deployment(max_ongoing_requests=20)
class Model:
    def __init__(self, args):
        self.args, self.config = args, None
        time.sleep(args.get("load_s", 0))
        if "weights" in args:
            Path(args["weights"]).read_bytes()
        if "sign_in" in args:
            raise RuntimeError(f"the model hub refuses {os.environ['HUB_KEY']}")

    def reconfigure(self, config):
        self.config = config

    async def __call__(self, request):
        if "stream" in request.query_params:
            return StreamingResponse(self.count(int(request.query_params["stream"])))
        await asyncio.sleep(float(request.query_params.get("sleep", 0)))
        process = {"pod": os.uname().nodename, "pid": os.getpid()}
        return {"args": self.args, "config": self.config, "edition": os.environ.get("EDITION"), **process}

    async def count(self, lines):
        for line in range(lines):
            yield f"{line}\n"
            await asyncio.sleep(1)

    def Method1(self, _):  # noqa: N802 (named by the gRPC service that Ray ships)
        return UserDefinedResponse(greeting=os.uname().nodename)


def app(args):
    return Model.bind(args)
