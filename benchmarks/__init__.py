"""`make bench`: our figures beside their baselines. See docs/figures.md."""
