"""What users' scripts depend on: routes, commands, settings and Python's names."""

import dataclasses
import inspect
import json
import re
import typing
from importlib import import_module
from pathlib import Path

import typer

import settings
from tickwork.cli.main import build_app
from tickwork.sdk import fields, flows
from webui.api.v1 import api

_OPERATORS = re.compile(r"__(init|call|enter|exit|r?[lr]shift)__")


def openapi():
    return json.loads(json.dumps(api.get_openapi_schema(), default=str))


def describe():
    """Each command, callable and record with its arguments, in order."""
    described = {
        **dict(_commands(typer.main.get_command(build_app()), "tickwork")),
        **{f"setting {name}": {} for name in _settings()},
        **dict(_python()),
    }
    return dict(sorted(described.items()))


def _commands(command, path):
    arguments = {}
    positional = [each for each in command.params if each.param_type_name == "argument"]
    for each in command.params:
        kind = inspect.formatannotation(each.type_descriptor.annotation)
        facts = {"required": each.required, "type": re.sub(r"(\w+\.)+", "", kind)}
        facts["many"] = each.multiple or each.nargs == -1
        limits = {"minimum": "min", "maximum": "max"}
        for name, attribute in limits.items():
            if (limit := getattr(each, attribute, None)) is not None:
                facts[name] = limit
        names = each.opts + each.secondary_opts
        if each in positional:
            names = [f"argument {positional.index(each) + 1}"]
        arguments.update(dict.fromkeys(names, facts))
    yield path, arguments
    for name, child in getattr(command, "commands", {}).items():
        yield from _commands(child, f"{path} {name}")


def _settings():
    root = Path(settings.__file__).parents[1]
    shared = [root / "tickwork/common/node_settings.py", root / "tickwork/common/data_folder.py"]
    texts = [path.read_text() for path in (*root.glob("settings/*.py"), *shared)]
    return {name for text in texts for name in re.findall(r"""["'](TICKWORK_\w+)[ "']""", text)}


def _python():
    for module in map(import_module, ("tickwork", "tickwork.client", "tickwork.sdk")):
        for name in module.__all__:
            yield from _member(f"{module.__name__}.{name}", getattr(module, name))
    yield from _member("tickwork.sdk.flows.Step", flows.Step)
    for name, kind in vars(fields).items():
        if typing.is_typeddict(kind):
            needed = kind.__required_keys__
            keys = {key: {"required": key in needed} for key in kind.__annotations__}
            yield f"tickwork.sdk.fields.{name}", keys


def _member(path, member):
    if not inspect.isclass(member):
        yield path, signature(member)
        return
    names = list(getattr(member, "model_fields", []))
    if is_record := dataclasses.is_dataclass(member):
        names = [field.name for field in dataclasses.fields(member)]
    yield path, {name: {} for name in names}
    ours = [kind for kind in member.__mro__ if kind.__module__.startswith("tickwork")]
    for name, value in {k: v for kind in reversed(ours) for k, v in vars(kind).items()}.items():
        if not name.startswith("_") or (_OPERATORS.fullmatch(name) and not is_record):
            if inspect.isfunction(value):
                yield f"{path}.{name}", signature(value)
            elif isinstance(value, property | classmethod):
                yield f"{path}.{name}", {}


def signature(function):
    arguments = {}
    for place, each in enumerate(inspect.signature(function).parameters.values()):
        if stars := {each.VAR_POSITIONAL: "*", each.VAR_KEYWORD: "**"}.get(each.kind):
            arguments[stars] = {}
            continue
        facts = {"required": each.default is each.empty}
        if each.kind != each.KEYWORD_ONLY:
            facts["position"] = place
        facts["by_name"] = each.kind != each.POSITIONAL_ONLY
        if isinstance(each.annotation, str):
            facts["types"] = each.annotation.split(" | ")
        elif each.annotation is not each.empty:
            facts["types"] = inspect.formatannotation(each.annotation).split(" | ")
        arguments[each.name] = facts
    return arguments
