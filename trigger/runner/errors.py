"""What can go wrong with a runner, or with starting an attempt."""


class RunnerError(Exception):
    """No runner could be reached or started. The message is one line that names the cause."""


class RunnerGone(Exception):
    """The runner has exited, and all its reports have been read."""


class StartError(Exception):
    """An attempt cannot start. The message is shown on its run."""
