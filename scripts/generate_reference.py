"""Write the tables of docs/reference/ from the code: commands, fields, routes and settings.

Run it after a change to any of those: `python scripts/generate_reference.py`.
It replaces what stands between `<!-- generated: NAME -->` and `<!-- end -->`.
"""

import json
import os
import re
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import django
import typer

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT))

from settings.variables import VARIABLES  # noqa: E402
from tickwork.cli.main import build_app  # noqa: E402
from tickwork.spec.run_options import Job, Routine, RunOptions  # noqa: E402
from tickwork.spec.steps import Step  # noqa: E402
from tickwork.spec.task import TaskInput  # noqa: E402

Schema = dict[str, Any]

BLOCK = re.compile(r"(<!-- generated: (.+?) -->\n).*?(<!-- end -->)", re.DOTALL)
# The pages explain these once.
COMMON_FLAGS = {"--json", "--project", "--yes"}
COMMON_PARAMETERS = {"limit", "cursor"}
KINDS = {"string": "text", "array": "list", "object": "map"}


def described(what: str, description: str | None) -> str:
    if not description:
        raise ValueError(f"{what} has no description. Give it one in the code.")
    return " ".join(description.split())


def table(head: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = ([cell.replace("|", r"\|") for cell in row] for row in rows)
    return "".join(f"| {' | '.join(line)} |\n" for line in (head, ["---"] * len(head), *lines))


def command_tables() -> dict[str, str]:
    panels = defaultdict(list)
    for name, command in typer.main.get_command(build_app()).commands.items():
        panels[command.rich_help_panel] += _command_rows(name, command)
    return {"commands": _sections(["Command", "Does"], panels)}


def _command_rows(path: str, command: Any) -> Iterator[list[str]]:
    about = described(f"tickwork {path}", command.help)
    if children := getattr(command, "commands", None):
        for name, child in children.items():
            yield from _command_rows(f"{path} {name}", child)
        return
    usage, lines = [path], [about]
    for each in (each for each in command.params if not each.hidden):
        meaning = described(f"tickwork {path} {each.opts[0]}", each.help)
        if each.param_type_name == "argument":
            word = (each.metavar or each.name.upper()).strip("[].") + "..." * (each.nargs == -1)
            usage.append(word if each.required else f"[{word}]")
        elif not COMMON_FLAGS & set(each.opts):
            lines.append(_flag(each, meaning))
    yield [f"`{' '.join(usage)}`", "<br>".join(lines)]


def _flag(option: Any, meaning: str) -> str:
    value = "" if option.is_flag else f" {option.metavar or 'N'}"
    default = f" Default: {option.default}." if option.default else ""
    return f"`{', '.join(option.opts)}{value}` {meaning}{default}{' Required.' * option.required}"


def field_tables() -> dict[str, str]:
    task = TaskInput.model_json_schema()
    models = task["$defs"]
    chosen = {
        "task type": (task, list(Routine.model_fields)),
        "run options": (task, list(RunOptions.model_fields)),
        "task": (task, [f for f in task["properties"] if f not in Job.model_fields]),
        "step": (
            models["Step"],
            [
                field.alias or f
                for f, field in Step.model_fields.items()
                if f not in Job.model_fields
            ],
        ),
    }
    for name in ("Param", "Http", "Sql", "Celery", "Ping", "On", "Webhook", "Rolling"):
        chosen[name.lower()] = (models[name], list(models[name]["properties"]))
    chosen["approval"] = (models["ApprovalTerms"], list(models["ApprovalTerms"]["properties"]))
    head = ["Field", "Value", "Meaning", "Default"]
    tables = {}
    for name, (model, fields) in chosen.items():
        rows = [_field_row(model, field, models) for field in fields]
        tables[f"{name} fields"] = table(head, sorted(rows, key=lambda row: row[-1] != "required"))
    return tables


def _field_row(model: Schema, field: str, models: Schema) -> list[str]:
    schema = model["properties"][field]
    default = "required" if field in model.get("required", ()) else ""
    if schema.get("default") not in (None, "", [], {}):
        default = "`" + json.dumps(schema["default"]).strip('"') + "`"
    meaning = described(f"{model['title']}.{field}", schema.get("description"))
    return [f"`{field}`", _value(schema, models), meaning, default]


def _value(schema: Schema, models: Schema) -> str:
    match schema:
        case {"$ref": reference}:
            return _value(models[reference.rpartition("/")[2]], models)
        case {"anyOf": choices}:
            kinds = (_value(each, models) for each in choices if each.get("type") != "null")
            return " or ".join(dict.fromkeys(kinds))
        case {"enum": choices}:
            return ", ".join(f"`{choice}`" for choice in choices)
        case {"examples": [_, "25%"]}:
            return "whole number or percentage"
        case {"examples": examples}:
            return "duration" if "1h30m" in examples else "size"
        case {"format": "date-time"}:
            return "time"
        case {"type": str(kind)}:
            return KINDS.get(kind, kind) + _limits(schema)
    return "any"


def _limits(schema: Schema) -> str:
    # Behind a validator, pydantic leaves a bound under its own name.
    least, most = schema.get("minimum", schema.get("ge")), schema.get("maximum", schema.get("le"))
    if least is not None and most is not None:
        return f", {least:,} to {most:,}"
    longest = schema.get("maxItems") or schema.get("maxProperties") or schema.get("maxLength")
    return f", up to {longest:,}" if longest else ""


def route_tables() -> dict[str, str]:
    from webui import policy
    from webui.api.v1 import api

    subjects = defaultdict(list)
    for path, operations in api.get_openapi_schema(path_prefix="/")["paths"].items():
        for method, operation in operations.items():
            route = f"{method.upper()} {path.replace('/projects/{project}', 'P')}"
            about = described(route, operation.get("description"))
            query = [each["name"] for each in operation["parameters"] if each["in"] == "query"]
            if names := [f"`{name}`" for name in query if name not in COMMON_PARAMETERS]:
                about += f" Query: {', '.join(names)}."
            role = policy.ROUTES[route].name.lower()
            subjects[operation["tags"][0].title()].append([f"`{route}`", role, about])
    return {"routes": _sections(["Route", "Role", "Does"], subjects)}


def setting_tables() -> dict[str, str]:
    subjects = {
        subject: [
            [f"`TICKWORK_{name}`", described(name, meaning), default]
            for name, meaning, default in rows
        ]
        for subject, rows in VARIABLES.items()
    }
    return {"settings": _sections(["Variable", "Meaning", "Default"], subjects)}


def _sections(head: Sequence[str], subjects: dict[str, list[list[str]]]) -> str:
    return "\n".join(f"### {subject}\n\n{table(head, rows)}" for subject, rows in subjects.items())


def generated() -> dict[Path, str]:
    """Each page as it should be. Django must have been set up."""
    tables = command_tables() | field_tables() | route_tables() | setting_tables()
    pages = {
        path: BLOCK.sub(lambda found: f"{found[1]}\n{tables.pop(found[2])}\n{found[3]}", text)
        for path in sorted((ROOT / "docs/reference").glob("*.md"))
        if BLOCK.search(text := path.read_text(encoding="utf-8"))
    }
    if tables:
        raise ValueError(f"No page has a place for: {', '.join(tables)}.")
    return pages


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as home:
        os.environ |= {"DJANGO_SETTINGS_MODULE": "settings.django", "TICKWORK_HOME": home}
        django.setup()
        for path, text in generated().items():
            path.write_text(text, encoding="utf-8")
