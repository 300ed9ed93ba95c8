"""A node, whether trigger or agent. It needs only Python 3.9, and a `Link` to its gateway."""
