"""The Serve config, and the code that it names."""
