"""`python -m sandbox demo|down`. The Makefile passes CONTEXT, CHART and MODEL_URL in the environment."""

import os
import sys

from sandbox.demo import demo, down
from sandbox.system import SandboxError


def main(arguments: list[str]) -> None:
    context = os.environ.get("CONTEXT") or None
    try:
        if arguments == ["demo"]:
            demo(context, os.environ.get("MODEL_URL"))
        elif arguments == ["down"]:
            down(context)
        else:
            sys.exit(__doc__)
    except SandboxError as error:
        sys.exit(f"error: {error}")
    except KeyboardInterrupt:
        sys.exit("Interrupted. Run it again to carry on.")


main(sys.argv[1:])
