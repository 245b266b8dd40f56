"""What the sandbox downloads or builds once, and keeps in the cache."""
