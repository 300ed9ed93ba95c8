import os
import shutil

from tickwork import Workflow, task

with Workflow("nightly", cron="0 2 * * *", defaults={"retries": 2}) as flow:
    extract = flow.step("extract", command='echo "rows=42" >> "$TICKWORK_OUTPUT"')
    clean = flow.step("clean", script="clean.py")
    index = flow.step("index", command="echo Indexing")

    @flow.step
    def report() -> None:
        """Say how many rows are left."""
        print(os.environ["TICKWORK_INPUT_CLEAN__ROWS"], "rows are clean")

    extract >> [clean, index] >> report


@task(every="15m", timeout="1m")
def free_space() -> None:
    print(shutil.disk_usage("/").free, "bytes are free")
