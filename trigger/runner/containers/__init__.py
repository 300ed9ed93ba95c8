"""Executing an attempt in a container. A runner imports this for its first such attempt."""
