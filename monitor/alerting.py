from tickwork.core.loops import Loop


def loops() -> list[Loop]:
    return []
