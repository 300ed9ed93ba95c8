"""A Celery worker as a user would have it. Its argument is its broker's URL."""

import sys
import time

from celery import Celery
from kombu import Queue

QUEUES = {"celery": {}, "reports": {}}
if is_rabbitmq := sys.argv[1].startswith("amqp"):
    QUEUES |= {
        "quorum": {"x-queue-type": "quorum"},
        "priorities": {"x-max-priority": 10},
        "dead-letters": {"x-dead-letter-exchange": "dead"},
    }
app = Celery(broker=sys.argv[1], backend="rpc://" if is_rabbitmq else sys.argv[1])
app.conf.task_queues = [Queue(name, queue_arguments=given) for name, given in QUEUES.items()]


@app.task(name="echo")
def echo(*args, **kwargs):
    return [args, kwargs]


@app.task(name="reports.build")
def build(day):
    return f"built {day}"


@app.task(name="quiet", ignore_result=True)
def quiet():
    return "done"


@app.task(name="fail")
def fail():
    raise ValueError("no such\ncustomer")


@app.task(name="linger")
def linger(name):
    print(f"{name} has begun")
    time.sleep(300)


if __name__ == "__main__":
    flags = ["--concurrency=1", "--without-mingle", "--without-gossip"]
    app.worker_main(["worker", "--loglevel=INFO", *flags])
