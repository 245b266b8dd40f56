"""Other people's files: reading them, judging them as they are, and turning them into a stack's settings."""
