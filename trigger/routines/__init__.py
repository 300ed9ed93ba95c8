"""The programs of the built-in routines. Each runs as a process of its own, without Django."""
