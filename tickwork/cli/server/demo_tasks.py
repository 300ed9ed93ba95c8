"""The demo's examples. They only print and sleep, and need only a POSIX shell and GNU date."""

from typing import Any

# In place of $RANDOM, which not every /bin/sh has: a number from 0 to 9.
DIGIT = "$(($(od -An -N2 -tu2 /dev/urandom) % 10))"

IMPORT_ORDERS = r"""#!/bin/sh
# Pretends to import orders, to show colours, both streams and progress.
progress() { echo "progress $*" >> "$TICKWORK_CONTROL"; }

printf '\033[1mImporting orders\033[0m from the %s shop\n' "$TICKWORK_PARAM_REGION"
batch=0
while [ "$batch" -lt 40 ]; do
    batch=$((batch + 1))
    printf '\033[32mok\033[0m    batch %02d  \033[36m%d orders\033[0m\n' \
        "$batch" $((180 + batch * 37 % 90))
    if [ $((batch % 7)) -eq 0 ]; then
        printf '\033[33mwarn\033[0m  order %d has no postcode, and is kept for review\n' \
            $((48200 + batch * 13)) >&2
    fi
    progress "$batch/40" "batch $batch of 40"
    sleep 0.5
done
printf '\033[1;32mDone.\033[0m 40 batches imported\n'
"""

SERVERS = ("web-1", "web-2", "web-3")  # Further triggers, in the group `web`.

SCRIPTS = {"import-orders.sh": IMPORT_ORDERS}

RENDER = """# Runs in a copy of its bundle, and leaves an artifact.
echo region,orders > "$TICKWORK_ARTIFACTS/sales.csv"
while read -r region; do
    echo "Adding up $region"
    echo "$region,$((${#region} * 137))" >> "$TICKWORK_ARTIFACTS/sales.csv"
    sleep 1
done < regions.txt
"""
BUNDLES = {"reports": {"render.sh": RENDER, "regions.txt": "Europe\nAmericas\nAsia\nOceania\n"}}


def _step(name: str, seconds: int, says: str, *after: str) -> dict[str, Any]:
    return {"name": name, "command": f"sleep {seconds}; echo '{says}'", "after": list(after)}


TASKS: list[dict[str, Any]] = [
    {
        "name": "check-website",
        "description": "Steady: quick, frequent, and it always succeeds.",
        "tags": ["monitoring"],
        "every": "3s",
        "command": f"sleep 0.{DIGIT}; echo 'The website is up'",
    },
    {
        "name": "rebuild-search-index",
        "description": "Slow: it outlasts its period, so every other due time is skipped.",
        "tags": ["search"],
        "every": "20s",
        "command": 'for part in 1 2 3 4 5; do echo "Indexing part $part of 5"; sleep 5; done',
    },
    {
        "name": "sync-inventory",
        "description": "Flaky: four attempts in ten fail, and a retry usually mends it.",
        "tags": ["shop"],
        "every": "6s",
        "retries": 2,
        "retry_delay": "1s",
        "command": (
            f"sleep 1; if [ {DIGIT} -lt 4 ]; then "
            "echo 'The warehouse did not answer' >&2; exit 1; fi; echo 'Stock is up to date'"
        ),
    },
    {
        "name": "renew-certificate",
        "description": "Failing: it needs someone to mend its command.",
        "tags": ["monitoring"],
        "every": "30s",
        "command": "echo 'Renewing shop.example'; echo 'The DNS challenge failed' >&2; exit 2",
    },
    {
        "name": "import-orders",
        "description": "Chatty: a script with colours, progress and a parameter.",
        "tags": ["shop"],
        "every": "30s",
        "script": "import-orders.sh",
        "params": {"region": {"choices": ["eu", "us"], "default": "eu"}},
    },
    {
        "name": "sales-report",
        "description": "A workflow: three extracts side by side, and then a report on them.",
        "tags": ["shop", "reports"],
        "every": "45s",
        "steps": [
            _step("orders", 3, "Extracted the orders"),
            _step("refunds", 2, "Extracted the refunds"),
            _step("rates", 1, "Fetched the exchange rates"),
            _step("reconcile", 4, "The books balance", "orders", "refunds"),
            {
                "name": "render",
                "after": ["reconcile", "rates"],
                "bundle": "reports",
                "command": "sh render.sh",
            },
            _step("publish", 2, "Published it", "render"),
            _step("archive", 3, "Archived it", "render"),
        ],
    },
    {
        "name": "mail-sales-report",
        "description": "It has no schedule: it starts after the report, and gets its artifact.",
        "tags": ["reports"],
        "on": [{"task": "sales-report"}],
        "command": 'cat "$TICKWORK_INPUTS/sales-report/render/sales.csv"',
    },
    {
        "name": "export-customers",
        "description": "A fan-out: an export for each of today's customers, two at a time.",
        "tags": ["shop", "reports"],
        "every": "2m",
        "steps": [
            {
                "name": "list",
                "command": "{ echo 'items<<END'; seq -f 'customer-%g' 101 124; echo END; } "
                '>> "$TICKWORK_OUTPUT"',
            },
            {
                "name": "each",
                "after": ["list"],
                "for_each": "list.items",
                "max_parallel": 2,
                "command": 'sleep 2; echo "Exported $TICKWORK_ITEM"; '
                f'echo "rows={DIGIT}" >> "$TICKWORK_OUTPUT"',
            },
            {"name": "report", "after": ["each"], "command": 'echo "Rows: $TICKWORK_INPUT_ROWS"'},
        ],
    },
    {
        "name": "restart-web",
        "description": "A rolling broadcast: one server at a time, and none after a failure.",
        "tags": ["housekeeping"],
        "every": "40s",
        "group": "web",
        "broadcast": {"at_once": 1, "max_failures": 0},
        "command": (
            f'echo "Restarting $TICKWORK_NODE"; sleep 3; if [ {DIGIT} -lt 2 ]; then '
            "echo 'It did not come back' >&2; exit 1; fi; echo 'It is serving again'"
        ),
    },
    {
        "name": "update-books",
        "description": "It branches: the full path is taken only on the last day of a month.",
        "tags": ["reports"],
        "cron": "0 22 * * *",
        "steps": [
            {
                "name": "day",
                "command": 'date -d "$TICKWORK_DUE_DATE + 1 day" +tomorrow=%d >>"$TICKWORK_OUTPUT"',
            },
            _step("close", 4, "Closed the month", "day") | {"if": {"day.tomorrow": 1}},
            _step("archive", 2, "Archived it", "close"),
            _step("update", 2, "Updated", "day") | {"if": {"day.tomorrow": {"not_equal": 1}}},
            _step("report", 1, "Reported", "archive", "update"),
        ],
    },
    {
        "name": "release-shop",
        "description": "It asks: nothing ships until someone approves.",
        "tags": ["shop"],
        "steps": [
            {
                "name": "build",
                "command": "sleep 2; printf 'version=2.4.1\\nmigrations=0\\n' "
                '>> "$TICKWORK_OUTPUT"',
            },
            _step("test", 2, "Its tests pass", "build") | {"for_each": ["api", "web", "billing"]},
            _step("scan", 1, "No known vulnerability", "build"),
            _step("migrate", 3, "Migrated", "build")
            | {"if": {"build.migrations": {"not_equal": 0}}},
            {
                "name": "ask",
                "after": ["test", "scan", "migrate"],
                "approval": {"message": "Ship version ${build.version}?"},
            },
            _step("ship", 3, "Shipped it", "ask") | {"group": "web", "broadcast": {"at_once": 1}},
        ],
    },
    {
        "name": "purge-sessions",
        "description": "It hangs, so its timeout ends it.",
        "tags": ["housekeeping"],
        "cron": "*/15 * * * *",
        "timeout": "5s",
        "command": "echo 'Waiting for a lock'; sleep 60",
    },
    {
        "name": "back-up-database",
        "description": "Nightly, in a time zone of its own.",
        "tags": ["housekeeping"],
        "cron": "30 2 * * *",
        "timezone": "Europe/Berlin",
        "command": "echo 'Dumping 12 tables'; sleep 12; echo 'The backup is complete'",
    },
    {
        "name": "copy-off-site",
        "description": "Watched: it runs elsewhere, and is missed unless its URL is called.",
        "tags": ["housekeeping"],
        "cron": "0 4 * * *",
        "ping": {"grace": "30m"},
    },
    {
        "name": "send-newsletter",
        "description": "Paused: it has no due times until someone resumes it.",
        "tags": ["reports"],
        "cron": "0 9 * * MON-FRI",
        "command": "echo 'Sent the newsletter'",
    },
]

PAUSED = {"send-newsletter": "The new template is not approved yet"}
# Their first due times are too far off for a visitor to wait.
RUN_AT_ONCE = (
    "rebuild-search-index",
    "renew-certificate",
    "import-orders",
    "sales-report",
    "export-customers",
    "update-books",
    "release-shop",
    "purge-sessions",
    "back-up-database",
)
