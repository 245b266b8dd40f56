"""`rayserve-infra diagnose`."""

import argparse
import asyncio

from rayserve_infra.kube.credentials import Credentials
from rayserve_infra.rollout.diagnosis import diagnose


def run(options: argparse.Namespace) -> int:
    credentials = Credentials(options.kubeconfig, options.context)
    state, text = asyncio.run(diagnose(credentials, options.name, options.namespace))
    print(f"{options.namespace}/{options.name}: {text}")
    return {"well": 0, "faulty": 1, "under way": 3}[state]
