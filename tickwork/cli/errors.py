"""What a command raises to end with one line on stderr."""


class Failure(Exception):
    """The command could not do its work."""

    exit_status = 1


class BadInput(Failure):
    """An argument or a setting is wrong, so trying again would not help."""

    exit_status = 2
