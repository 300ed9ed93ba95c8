"""Why an environment cannot be built."""


class Failure(Exception):
    """The message is one line, which the run shows."""
