import atexit
import gc

# Or Python would spend half a second of every preview collecting garbage, mostly as it exits.
gc.set_threshold(100_000)
atexit.register(gc.freeze)

from infra.program import main  # noqa: E402

main()
