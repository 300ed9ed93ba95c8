"""Why a request was refused. Every message is written for the person who made it."""


class TickworkError(Exception):
    pass


class Invalid(TickworkError):
    """Bad input. `problems` maps each field at fault to what is wrong with it."""

    def __init__(self, problems: dict[str, str]) -> None:
        super().__init__("; ".join(f"{field}: {text}" for field, text in problems.items()))
        self.problems = problems


class NotFound(TickworkError):
    pass


class Conflict(TickworkError):
    """The request makes no sense in the present state of things."""


class Outdated(Conflict):
    """A change was meant for a version that is no longer the present one."""


class BeingMoved(Conflict):
    """The project is frozen for a move. The same request will do once that is over."""


class OverQuota(Conflict, Invalid):
    """A conflict that a form can show at one of its fields."""

    def __init__(self, field: str, text: str) -> None:
        super().__init__({field: text})
        self.args = (text,)


class TooFast(TickworkError):
    """The project has made all the requests that it may for now."""


class TooLarge(TickworkError):
    pass


class Damaged(TickworkError):
    """Stored content is missing, or is not what was stored."""


class Forbidden(TickworkError):
    """The caller's role does not allow it."""


class Misconfigured(TickworkError):
    """A setting is wrong. The message names its variable."""


class Unstartable(TickworkError):
    """The attempt fails with this message, and no process."""


class Outage(TickworkError):
    """A server cannot be used for now. The call may or may not have taken effect."""
