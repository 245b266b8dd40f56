"""`python -m sandbox demo|down`. The Makefile passes CONTEXT, CHART and MODEL_URL in the environment."""

import os
import sys

from sandbox.demo import demo, down
from sandbox.system import SandboxError


def main(arguments: list[str]) -> None:
    context, chart, model_url = (os.environ.get(name) or None for name in ("CONTEXT", "CHART", "MODEL_URL"))
    try:
        if arguments == ["demo"]:
            demo(context, chart, model_url)
        elif arguments == ["down"]:
            down(context)
        else:
            sys.exit(__doc__)
    except SandboxError as error:
        sys.exit(f"error: {error}")
    except KeyboardInterrupt:
        sys.exit("Interrupted. Run it again to carry on.")


main(sys.argv[1:])
