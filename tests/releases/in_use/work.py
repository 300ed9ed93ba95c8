"""What two teams define, by the docs of 1.0.0. A task does the same each time that it runs."""

PASSWORD = "public and only for these fixtures"
USERS = {"ben": ("default", "editor"), "José": ("shop", "admin"), "dora": ("shop", "viewer")}
FOREVER = dict.fromkeys(["run_age", "log_age", "audit_age", "script_age"])
PROJECTS = {
    "default": {"retention": FOREVER},
    "shop": {
        "groups": ["default", "gpu"],
        "weight": 3,
        "quotas": {"running": 6, "queued": 500, "tasks": 50, "stored": "1GiB", "priority": 8},
        "retention": FOREVER,
    },
}
SECRETS = {
    "LICENCE": "a value for the fixtures",
    "PEM": "-----BEGIN EXAMPLE-----\nbm90IGEga2V5IGF0IGFsbA==\n-----END EXAMPLE-----\n",
    "DATABASE": "sqlite://",
}
SCRIPTS = [
    ("greet.sh", b"#!/bin/sh\necho the first version\n"),
    ("greet.sh", '#!/bin/sh\necho "Grüße 🕰 $1, $LICENCE, ${#PEM}"\n'.encode()),
    ("args.sh", b'printf "[%s]" "$@" "$A" "$B"; cat\n'),
    ("windows.sh", b"\xef\xbb\xbfecho saved on Windows\r\n"),
    ("bytes.bin", bytes(range(256))),
    (
        "bill.py",
        b"import logging\n"
        b"from tickwork.sdk import LogHandler, checkpoint, output, progress\n"
        b"logging.basicConfig(level=logging.INFO, handlers=[LogHandler()])\n"
        b"checkpoint(); progress(1, 2, note='half'); logging.info('Billing'); output('n', 3)\n",
    ),
]
CALENDAR = {
    "timezone": "Europe/Berlin",
    "holidays": [{"country": "DE", "subdivision": "BY"}],
    "dates": ["2030-08-16", {"start": "2030-12-24", "end": "2030-12-31", "note": "freeze"}],
    "windows": [{"cron": "0 18 * * FRI", "duration": "2d12h", "note": "weekend"}],
}
LEAP_DAY = "30 7 29 2 *"


def step(name, command, *after, **fields):
    return {"name": name, "command": command, "after": list(after), **fields}


TASKS = {
    "greet": {
        "description": 'Quotes " <b>and</b> 🕰',
        "script": "greet.sh",
        "args": "'two words'",
        "cron": LEAP_DAY,
        "timezone": "Europe/Berlin",
        "jitter": "10m",
        "secrets": ["LICENCE", "PEM"],
        "locks": ["printer"],
        "tags": ["office", "büro"],
        "timeout": "30m",
        "cpus": 0.5,
        "memory": "256MiB",
    },
    "windows": {"script": "windows.sh", "at": "2099-01-01T09:00", "max_runs": 3},
    "bill": {"script": "bill.py", "cron": "0 0 7 ? * 2", "dialect": "quartz", "paused": True},
    "export": {
        "command": "env | grep ^TICKWORK_PARAM | sort",
        "params": {
            "customer": {"type": "integer", "default": 17},
            "format": {"choices": ["csv", "json"], "default": "csv"},
            "rate": 2.5,
            "tiny": 0.00001,
            "huge": 1e17,
            "dry_run": False,
            "note": {"description": "Has no default"},
        },
        "concurrency": None,
    },
    "odd-output": {
        "command": r"printf '\033[32mok\033[0m \377 \0 <i>'; exit 4",
        "success_codes": [4],
    },
    "capped": {"command": "seq 2000", "max_log": 1024},
    "broken": {"command": "echo no luck >&2; exit 2", "retries": 1, "retry_delay": 0},
    "hangs": {"command": "sleep 600", "timeout": 0.2},
    "no-folder": {"command": "true", "workdir": "/no/such/folder"},
    "query": {"sql": {"connection": "DATABASE", "statements": "SELECT :n", "bind": {"n": 7}}},
    "everywhere": {"command": "echo $TICKWORK_BROADCAST_TOTAL", "broadcast": True},
    "report": {
        "params": {"region": {"choices": ["eu", "us"], "default": "eu"}},
        "defaults": {"timeout": "10m", "env": {"UNIT": "orders"}},
        "steps": [
            step("orders", 'echo count=120 >> "$TICKWORK_OUTPUT"'),
            {"name": "export", "task": "export", "params": {"customer": 4}},
            step("sum", "echo $TICKWORK_PARAM_REGION $TICKWORK_INPUT_COUNT $UNIT", "orders"),
            step("alarm", "echo no report", "sum", when="failure"),
        ],
    },
    "month-end": {
        "steps": [
            {"name": "report", "task": "report"},
            step("close", "exit 3", "report"),
            step("tidy", "echo tidied", "close", when="always"),
        ]
    },
}

# 1.0.0 saved these. A later release refuses them, or reads them otherwise, when they are saved.
SECRETS_OF_1_0_0 = {"PIN": "4711"}
TASKS_OF_1_0_0 = {
    "dollars": {
        "script": "args.sh",
        "args": ["${HOME}", "$${X}", "${NO_SUCH}"],
        "env": {"A": "$PATH:/opt/bin", "B": "pa$$word ${A}"},
        "stdin": "${LICENCE}",
    },
    "redirect": {"script": "args.sh", "args": "a > b | c", "tags": ["ends in a space "]},
    "shadowed": {
        "command": "echo ${#PIN} ${#LICENCE} $TICKWORK_PARAM_UNDECLARED",
        "secrets": ["PIN", "LICENCE"],
        "env": {"LICENCE": "x"},
        "overlap": "replace",
        "concurrency": None,
    },
    "own-item": {"command": "echo $TICKWORK_ITEM", "env": {"TICKWORK_ITEM": "mine"}},
    "shebang": {"command": "#!/usr/bin/env perl\necho still the shell"},
    "idle-fields": {
        "sql": {"connection": "DATABASE", "statements": ["SELECT 1"]},
        "stdin": "unused",
        "success_codes": [0, 1],
        "pause_mode": "checkpoint",
    },
    "dead-end": {
        "shell": "/bin/bash",
        "params": {"FORMAT": "json"},
        "steps": [
            step("a", "echo a"),
            step("b", "echo b", "a", when="failure"),
            step("c", "echo c", "a"),
            step("never", "echo never", "b", "c"),
            {"name": "export", "task": "export"},
        ],
    },
}

GATED = 'echo before; until [ -e "$GATE" ]; do sleep 0.1; done; echo "after, $LICENCE"; '
# Their runs are unfinished when the machine goes down.
UNFINISHED = {
    "unstored-success": {
        "command": GATED + 'echo rows=42 >> "$TICKWORK_OUTPUT"',
        "secrets": ["LICENCE"],
    },
    "unstored-failure": {"command": GATED + "exit 5"},
    "unstored-step": {
        "steps": [
            step("first", GATED + 'echo rows=7 >> "$TICKWORK_OUTPUT"'),
            step("second", "echo $TICKWORK_INPUT_ROWS rows", "first"),
        ]
    },
    "cut-short": {
        "command": GATED + '[ "$TICKWORK_ATTEMPT" = 2 ] || sleep 600',
        "retries": 1,
        "retry_delay": 0,
    },
    "retrying": {
        "command": 'echo try $TICKWORK_ATTEMPT; [ "$TICKWORK_ATTEMPT" = 2 ]',
        "retries": 1,
        "retry_delay": "2m",
    },
    "no-node": {"command": "true", "group": "gpu"},
}

FILES = {
    "tasks.yaml": """\
calendars:
  - {name: year-end, dates: [2030-12-31]}
tasks:
  - name: disk-report
    cron: "30 7 29 2 *"
    calendars: [year-end]
    command: echo warn at $WARN_AT
    env: {WARN_AT: 90}
""",
    "flows.py": """\
import os

from tickwork import Workflow

with Workflow("nightly", defaults={"retries": 2}) as flow:
    extract = flow.step("extract", command='echo rows=42 >> "$TICKWORK_OUTPUT"')

    @flow.step
    def count() -> None:
        print(os.environ["TICKWORK_INPUT_ROWS"], "rows")

    extract >> count
""",
}
CRONTAB = "MAILTO=ops@example.com\n# Rotates the logs\n30 2 * * * cat - %to $LOGNAME\\%\n"
