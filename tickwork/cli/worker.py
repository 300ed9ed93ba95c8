def worker() -> None:
    raise NotImplementedError
