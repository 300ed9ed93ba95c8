"""A control for every field of a task's definition."""

from dataclasses import dataclass

from webui.pages.forms.controls import Control
from webui.pages.forms.notation import (
    DURATION,
    EVENTS,
    FLAG,
    LIST,
    NUMBER,
    PARAMS,
    SIZE,
    STEP_DEFAULTS,
    STEPS,
    VARIABLES,
    VERBATIM,
    WORDS,
)
from webui.pages.forms.typed import TASK_TIME
from webui.pages.tasks import broadcast_controls
from webui.pages.tasks.routine_controls import PARTS, code_box

ROUTINE = Control(
    "routine",
    "What to run",
    choices=[
        ("upload", "Upload a script"),
        ("script", "Stored script"),
        ("command", "Command"),
        ("http", "HTTP"),
        ("sql", "SQL"),
        ("celery", "Celery"),
        ("steps", "Workflow"),
        ("ping", "Runs elsewhere"),
    ],
)
SCHEDULE = Control(
    "schedule",
    "When",
    choices=[("cron", "Cron"), ("every", "Interval"), ("at", "Once"), ("none", "On request")],
)

_IN_ZONE = "In the task's time zone, unless it has an offset."
_SOME_TIME = "2030-01-31 09:30"


MAIN = (
    Control("name", "Name", "It cannot be changed later.", example="nightly-backup"),
    Control("tags", "Tags", "Optional, with commas between them.", notation=LIST),
    Control("description", "Description", kind="lines", notation=VERBATIM, wide=True),
    Control(
        "command",
        "Command",
        "It is run with /bin/sh -c, or with the shell that a first line such as #!/bin/bash names.",
        kind="lines",
        notation=VERBATIM,
        code=True,
        wide=True,
    ),
    Control("shell", "Shell", "Optional. It takes the place of /bin/sh.", example="/bin/bash"),
    Control(
        "script",
        "Script",
        "A run uses the version that is latest when it starts.",
        kind="select",
        wide=True,
    ),
    Control(
        "args",
        "Arguments",
        "Optional. Quote them as in a shell. ${TICKWORK_PARAM_NAME} is filled in.",
        kind="lines",
        notation=WORDS,
        code=True,
    ),
    Control(
        "interpreter",
        "Interpreter",
        "Optional: the words before the script, such as java -Xmx4g -jar.",
        code=True,
    ),
    Control(
        "bundle",
        "Bundle",
        "Optional. A run starts in a private copy of its latest version.",
        kind="select",
        wide=True,
    ),
    Control(
        "setup",
        "Setup",
        "Optional. It prepares the bundle once for each version and node. A requirements.txt or "
        "pyproject.toml needs none.",
        kind="lines",
        example="npm ci",
        code=True,
        wide=True,
    ),
    Control(
        "image",
        "Container image",
        "Optional. It then runs in a container, on a node that has Podman or Docker.",
        example="registry.example.com/etl:1.4",
        code=True,
    ),
    Control(
        "registry_login",
        "Registry login",
        "For a private image: the name of the secret that holds USER:PASSWORD.",
        code=True,
    ),
    *(control for routine in PARTS.values() for control in routine.controls),
    code_box(
        "steps",
        "Steps",
        "As YAML. Each has a name, a task type or a task, and the steps that it comes after.",
        STEPS,
        "- name: extract\n  command: ./extract.sh\n- name: report\n  task: daily-report\n"
        "  after: [extract]",
        language="yaml",
    ),
    code_box(
        "defaults",
        "Defaults of the steps",
        "Optional, as YAML: run options for every step that does not give its own.",
        STEP_DEFAULTS,
        "retries: 2\ntimeout: 10m",
        wide=True,
    ),
    Control(
        "cron",
        "Cron expression",
        "Minute, hour, day, month, weekday. A sixth field puts seconds first.",
        example="30 2 * * MON-FRI",
        code=True,
    ),
    Control("every", "Period", "Such as 90s, 10m or 1h30m.", notation=DURATION, code=True),
    Control("at", "Date and time", _IN_ZONE, notation=TASK_TIME, example=_SOME_TIME, code=True),
    Control("timezone", "Time zone"),
)


@dataclass(frozen=True)
class FieldGroup:
    """Rare fields, collapsed by default."""

    title: str
    hint: str
    controls: tuple[Control, ...]


_LIMITS_OF_SCHEDULE = (
    Control("start_at", "Start", _IN_ZONE, notation=TASK_TIME, example=_SOME_TIME),
    Control("end_at", "End", _IN_ZONE, notation=TASK_TIME, example=_SOME_TIME),
    Control("max_runs", "Most runs", "How many scheduled runs execute in all.", example="No limit"),
    Control(
        "dialect",
        "Cron dialect",
        "Only for six or seven fields, where weekdays are numbered differently.",
        kind="select",
        choices=[("", "None"), ("quartz", "Quartz"), ("spring", "Spring")],
    ),
    Control(
        "misfire",
        "Due times found late",
        kind="select",
        choices=[("once", "Run the latest"), ("all", "Run them all"), ("skip", "Run none")],
    ),
    Control("misfire_grace", "Late means later than", notation=DURATION),
    Control("jitter", "Jitter", "Runs start late by a fixed part of this.", notation=DURATION),
    Control(
        "expect_success_every",
        "Expect a success every",
        "Alerts when there has been none for this long.",
        notation=DURATION,
    ),
    Control(
        "calendars",
        "Calendars",
        "Names, with commas between them. Their times are skipped.",
        notation=LIST,
    ),
)

_CONCURRENCY = (
    Control("concurrency", "Runs at once", "Across all nodes. Empty for no limit."),
    Control(
        "overlap",
        "When due at that limit",
        kind="select",
        choices=[
            ("skip", "Skip the new run"),
            ("queue", "Queue the new run"),
            ("replace", "Stop the old run"),
        ],
    ),
    Control("max_queued", "Most queued runs", "Due times are skipped while this many wait."),
    Control("priority", "Priority", "From 0 to 9; higher goes first."),
    Control("group", "Node group", "Any node of this group may run it."),
    Control("node", "Node", "The one node that may run it.", example="Any"),
    broadcast_controls.CHOICE,
    *broadcast_controls.OF_ROLLING,
)

_RESOURCES = (
    Control(
        "cpus", "CPUs", "Reserved on its node, such as 2 or 0.5.", notation=NUMBER, example="None"
    ),
    Control(
        "memory",
        "Memory",
        "Reserved, such as 512MiB. A run that uses more is stopped.",
        notation=SIZE,
        example="No limit",
    ),
    Control(
        "locks",
        "Locks",
        "Names, with commas between them. Runs that name the same lock take turns.",
        notation=LIST,
        wide=True,
    ),
)

_ENDINGS = (
    Control("timeout", "Timeout", "For each attempt.", notation=DURATION, example="None"),
    Control("stop_grace", "Time to stop", "From SIGTERM to SIGKILL.", notation=DURATION),
    Control(
        "background",
        "Processes left in the background",
        kind="select",
        choices=[("auto", "Wait while they work, and end idle ones"), ("wait", "Wait for all")],
    ),
    Control("retries", "Retries", "Further attempts after a failure or a crash."),
    Control("success_codes", "Exit codes of success", "With commas between them.", notation=LIST),
    Control("retry_delay", "First retry after", "The delay then doubles.", notation=DURATION),
    Control("retry_max_delay", "Longest retry delay", notation=DURATION),
)

_PROCESS = (
    Control(
        "env",
        "Environment",
        "One NAME=value a line, such as PATH=$PATH:/opt/bin. A value in double quotes is a JSON "
        'string: "two\\nlines".',
        kind="lines",
        notation=VARIABLES,
        code=True,
        wide=True,
    ),
    Control(
        "system_env",
        "The node's own variables",
        kind="select",
        notation=FLAG,
        choices=[("false", "None"), ("true", "LANG and /etc/environment, as under cron")],
    ),
    Control(
        "secrets",
        "Secrets",
        "Names, with commas between them. Each is given as a variable of that name.",
        notation=LIST,
        wide=True,
    ),
    code_box(
        "params",
        "Parameters",
        "As YAML: a default, or any of type, default, choices, required and description. "
        "Each value is given as TICKWORK_PARAM_<NAME>.",
        PARAMS,
        "limit: 100\nregion:\n  choices: [eu, us]\n  default: eu",
        wide=True,
    ),
    Control("stdin", "Standard input", kind="lines", notation=VERBATIM, code=True, wide=True),
    Control("workdir", "Working folder", example="A fresh one for each attempt"),
    Control("user", "OS user", "A node must allow it.", example="The node's default"),
    Control(
        "pause_mode",
        "How a run pauses",
        kind="select",
        choices=[
            ("auto", "At a checkpoint if it has any, else freeze"),
            ("freeze", "Freeze its processes"),
            ("checkpoint", "At its next checkpoint"),
            ("never", "Never"),
        ],
    ),
    Control("max_log", "Log cap in bytes", "Past it, the head and the tail are kept."),
)

_EVENTS = (
    code_box(
        "on",
        "Events",
        "As YAML, one item an event. An item may have debounce: 10s, and a webhook filter and "
        "params, such as {secret: HOOK, filter: {ref: refs/heads/main}, params: {sha: after}}.",
        EVENTS,
        "",
    ),
    Control(
        "shared_with",
        "Shared with",
        "Projects, with commas between them. Its runs may start their tasks, which then get its "
        "outputs and artifacts.",
        notation=LIST,
        wide=True,
    ),
)

FIELD_GROUPS = (
    FieldGroup("Timeout and retries", "What counts as failure, and what follows", _ENDINGS),
    FieldGroup("Concurrency and nodes", "How many at once, in what order, and where", _CONCURRENCY),
    FieldGroup(
        "Resources and locks", "CPUs, memory, and what it shares with other tasks", _RESOURCES
    ),
    FieldGroup("Schedule details", "Start, end, missed times and calendars", _LIMITS_OF_SCHEDULE),
    FieldGroup("Process", "Environment, secrets, parameters, user and log", _PROCESS),
)

FIELDS = (*MAIN, *_EVENTS, *(control for group in FIELD_GROUPS for control in group.controls))
