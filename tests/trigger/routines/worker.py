"""A Celery worker as a user would have it. Its argument is its broker's URL."""

import sys
import time

from celery import Celery

app = Celery(broker=sys.argv[1], backend=sys.argv[1])


@app.task(name="echo")
def echo(*args, **kwargs):
    return [args, kwargs]


@app.task(name="reports.build")
def build(day):
    return f"built {day}"


@app.task(name="fail")
def fail():
    raise ValueError("no such\ncustomer")


@app.task(name="linger")
def linger(name):
    print(f"{name} has begun")
    time.sleep(300)


if __name__ == "__main__":
    flags = ["--concurrency=1", "--queues=celery,reports", "--without-mingle", "--without-gossip"]
    app.worker_main(["worker", "--loglevel=INFO", *flags])
