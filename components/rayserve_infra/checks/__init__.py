"""From a spec to findings, offline."""
