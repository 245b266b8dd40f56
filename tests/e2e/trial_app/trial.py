"""An application that starts at once, and fails when its arguments say so."""

import os
import time
from pathlib import Path

from ray import serve


@serve.deployment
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

    def __call__(self):
        process = {"pod": os.uname().nodename, "pid": os.getpid()}
        return {"args": self.args, "config": self.config, "edition": os.environ.get("EDITION"), **process}


def app(args):
    return Model.bind(args)
