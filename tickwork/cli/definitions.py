def apply() -> None:
    raise NotImplementedError


def export() -> None:
    raise NotImplementedError
