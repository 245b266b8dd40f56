"""What the user wants, as frozen models."""
