"""From the cluster to a snapshot, from a snapshot to a verdict, and the wait."""
