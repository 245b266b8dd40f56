"""Whether replicas fit into pods, and pods onto nodes."""
