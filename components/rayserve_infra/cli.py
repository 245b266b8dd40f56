"""The `rayserve-infra` command."""

import argparse
import asyncio
import sys
from collections.abc import Sequence

from rayserve_infra.findings import Refusal


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="rayserve-infra", description="Ray Serve on Kubernetes.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    diagnose = commands.add_parser(
        "diagnose",
        help="say why a RayService does not serve",
        description="Says whether a RayService serves what it declares, and if not, why. It changes nothing.",
        epilog="Exits with 0 if it serves, 1 on a fault, 2 if it cannot be read, and 3 while it is on its way.",
    )
    diagnose.add_argument("name", help="the RayService, made by this library or not")
    diagnose.add_argument("-n", "--namespace", default="default")
    diagnose.add_argument("--context", help="left out, the current one")
    diagnose.add_argument("--kubeconfig", help="left out, $KUBECONFIG or ~/.kube/config")
    diagnose.set_defaults(run=_diagnose)
    options = parser.parse_args(arguments)
    try:
        return int(options.run(options))
    except Refusal as refusal:
        print(f"error: {refusal}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130


def _diagnose(options: argparse.Namespace) -> int:
    # Imported here, so that `--help` is quick.
    from rayserve_infra.kube.credentials import Credentials
    from rayserve_infra.rollout.diagnosis import diagnose

    state, text = asyncio.run(
        diagnose(Credentials(options.kubeconfig, options.context), options.name, options.namespace)
    )
    print(f"{options.namespace}/{options.name}: {text}")
    return {"well": 0, "faulty": 1, "under way": 3}[state]
