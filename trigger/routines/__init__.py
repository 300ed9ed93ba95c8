"""The programs of the built-in task types. Each runs as its own process, without Django."""
