"""Lets the benchmark call a program's functions: a line of JSON in, and a line out."""

import json
import os
import sys
from collections.abc import Callable


def serve(*functions: Callable[..., object]) -> None:
    by_name = {function.__name__: function for function in functions}
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # What a library prints goes to the log.
    for line in sys.stdin:
        name, arguments = json.loads(line)
        print(json.dumps(by_name[name](*arguments)), file=answers, flush=True)
