def import_crontab() -> None:
    raise NotImplementedError
