"""What the benchmarks run elsewhere: in Pulumi, in a pod, or as a process of its own."""
