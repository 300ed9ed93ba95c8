"""How much an attempt may publish. Nodes use this too."""

NAME = r"[A-Za-z0-9_-]{1,64}"
MAX_BYTES = 4096  # As UTF-8.
MAX_BYTES_WITH_LISTS = 4 * 1024 * 1024  # If a later step's `for_each` goes through one of them.
