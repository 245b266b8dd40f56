"""The `rayserve-infra` command. Each subcommand is a module with a `run`, imported only when it is used."""

import argparse
import io
import keyword
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path

from rayserve_infra.findings import Refusal


def main(arguments: Sequence[str] | None = None) -> int:
    options = _parser().parse_args(arguments)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        module = options.command + "_" * keyword.iskeyword(options.command)
        return int(import_module(f"{__name__}.{module}").run(options))
    except Refusal as refusal:
        print(f"error: {refusal}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:
        # As after `| head`. Python would complain again as it flushes on exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="rayserve-infra", description="Ray Serve on Kubernetes.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND", dest="command")

    check = commands.add_parser(
        "check",
        help="find the mistakes in stack files, or in any file that `import` takes",
        description="Runs the checks of `pulumi preview` with no Pulumi, cluster, passphrase or network.",
        epilog="Exits with 0 if there is no error, 1 if there is, and 2 if a file cannot be read.",
    )
    check.add_argument(
        "paths", metavar="PATH", nargs="*", type=Path, help="a file, or a project's folder; left out, this project"
    )
    check.add_argument("--format", choices=("text", "json", "github"), default="text")
    check.add_argument("--strict", action="store_true", help="make warnings errors")

    render = commands.add_parser(
        "render",
        help="print a stack's services as Kubernetes objects",
        description="Prints the objects as YAML, with no secret, and says on standard error what it leaves out.",
        epilog="Exits with 1 if the stack has an error other than an unfilled value, and 2 if it cannot be read.",
    )
    render.add_argument("path", metavar="PATH", type=Path, help="a stack file")

    images = commands.add_parser(
        "images",
        help="list the images that a stack deploys",
        epilog="Exits with 1 if the stack has an error, and the list may then lack an image.",
    )
    images.add_argument("path", metavar="PATH", type=Path, help="a stack file")
    images.add_argument("--sources", action="store_true", help="put each image's source before its name in the mirror")
    importer = commands.add_parser(
        "import",
        help="print a stack file for a service that you have",
        description="Takes a RayService, a Serve config, or the values of Nebari's rayserve-pack. Notes go to stderr.",
        epilog="Exits with 0 if it prints a stack file, mistakes or not, and 2 if it cannot.",
    )
    importer.add_argument("path", metavar="PATH", type=Path)

    init = commands.add_parser("init", help="write a small project with a sample application")
    init.add_argument("folder", metavar="DIR", type=Path)

    comment = commands.add_parser("comment", help="print a pull request's comment from previews, as Markdown")
    comment.add_argument(
        "previews", metavar="STACK.json", nargs="+", type=Path, help="what `pulumi preview --json` printed"
    )

    comment.add_argument("--commit", default="", help="the commit that was previewed, to name in the comment")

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

    commands.add_parser("rules", help="print every rule of the checks, as Markdown")
    commands.add_parser("schema", help="print the JSON Schema of stack files, for an editor")
    commands.add_parser("settings", help="print every setting of a stack file, as Markdown")
    return parser
