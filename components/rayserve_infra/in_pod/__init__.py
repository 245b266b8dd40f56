"""Scripts that run inside pods. They are shipped as text, so they need only Python 3.9's standard library, or `sh`."""
