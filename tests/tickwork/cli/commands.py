import psutil


def is_running(process):
    """A zombie does not count: it is up to this machine's init to reap it."""
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
