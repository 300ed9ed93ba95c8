"""Giving a task the files that its node has fetched for TICKWORK_INPUTS."""

# ruff: noqa: PTH104, PTH118

import os

from trigger.runner.isolation.accounts import Account


def hand_over(fetched: str, staging: str, target: str, account: Account) -> str:
    """Return what went wrong, if anything. Only the runner can reach `staging`, beside `target`."""
    import shutil  # It would add to every runner.

    try:
        os.chmod(fetched, 0o700)  # noqa: PTH101
        os.mkdir(staging, 0o700)  # noqa: PTH102
        moved = shutil.move(fetched, f"{staging}/inputs")
        if account.uid != os.geteuid():
            for folder, _, files in os.walk(moved):
                for path in (folder, *(os.path.join(folder, name) for name in files)):
                    os.chown(path, account.uid, account.gid)
        os.rename(moved, target)
    except OSError as error:
        return f"Its inputs cannot be given to the task: {error.strerror or str(error)[-200:]}"
    return ""
