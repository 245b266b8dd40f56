"""From a snapshot to what is wrong, one file for each place where a rollout can fail."""
