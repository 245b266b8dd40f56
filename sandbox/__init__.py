"""A real two-node Kubernetes without Docker, for `make demo` and `make e2e`."""
