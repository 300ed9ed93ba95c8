"""The JSON in which a definition is stored, which nodes of 1.0.0 read too during an upgrade.

Such a node leaves a definition alone if it has an unknown field. So one that uses nothing new is
stored exactly as 1.0.0 stored it, and one that 1.0.0 would misread gets the field `format`.
"""

import functools
import json
import re
from typing import Any

from tickwork.common import placeholders
from tickwork.spec import forward_compat
from tickwork.spec.task import TaskSpec

LATER_FIELDS = (
    *("ping", "background", "bundle", "on", "shared_with", "setup", "system_env"),
    *("image", "registry_login"),
)
_MARKED_END = ',"format":2}'
_LATER_TEXT = re.compile(r"TICKWORK_(DUE_DATE|DUE_LOCAL|TIMEZONE|ITEM|ITEM_INDEX)\b|\$\{\$\}")


def write(spec: TaskSpec, *, exclude_defaults: bool = False, is_item: bool = False) -> str:
    fields = type(spec).model_fields
    unused = {name for name in LATER_FIELDS if getattr(spec, name) == fields[name].default}
    text = spec.model_dump_json(exclude=unused, exclude_defaults=exclude_defaults)
    jobs = [spec, *spec.step_jobs().values()]
    is_new = (
        is_item  # It would be started without its TICKWORK_ITEM.
        or _LATER_TEXT.search(text)
        or _with_dollars_escaped(text) != text
        or any(param.has_spelled_numbers for param in spec.params.values())
        or any(job.command_shell != job.shell for job in jobs)
        or any(job.longest_retry_delay != job.retry_max_delay for job in jobs)
    )
    return text.removesuffix("}") + _MARKED_END if is_new else text


def read(stored: str) -> str:
    """JSON with only a definition's own fields, which means today what it meant when stored."""
    if stored.endswith(_MARKED_END):
        return stored.removesuffix(_MARKED_END) + "}"
    return _with_dollars_escaped(stored)


def _with_dollars_escaped(text: str) -> str:
    """Without `format`, only the routines have placeholders."""
    if "$" not in text:
        return text
    data = json.loads(text)
    escaped = _escaped_job(data)
    return text if escaped == data else json.dumps(escaped)


def _escaped_job(job: Any) -> Any:
    if isinstance(job, list):
        return list(map(_escaped_job, job))
    if not isinstance(job, dict):
        return job
    return (
        job
        | {name: _escaped_job(job[name]) for name in job.keys() & {"steps", "defaults"}}
        | {
            name: _escaped(job[name], bare=name == "env")
            for name in job.keys() & {"args", "env", "stdin", "workdir"}
        }
    )


def _escaped(value: Any, *, bare: bool) -> Any:
    if isinstance(value, dict):
        return {name: _escaped(item, bare=bare) for name, item in value.items()}
    if isinstance(value, list):
        return [_escaped(item, bare=bare) for item in value]
    return placeholders.escape(value, bare=bare) if isinstance(value, str) else value


def _parse(text: str) -> forward_compat.Reading[TaskSpec]:
    return forward_compat.read(TaskSpec, read(text))


_parse_small = functools.lru_cache(maxsize=1024)(_parse)
_parse_large = functools.lru_cache(maxsize=8)(_parse)  # Megabytes each.
# Each serves one run. Among the others they would fill the cache for good, and push tasks' out.
_parse_one_off = functools.lru_cache(maxsize=128)(_parse)


def read_stored(text: str, *, is_one_off: bool = False) -> forward_compat.Reading[TaskSpec]:
    if len(text) >= 8192:
        return _parse_large(text)
    return _parse_one_off(text) if is_one_off else _parse_small(text)


def load_spec(text: str, *, is_one_off: bool = False) -> TaskSpec:
    """Read a stored definition. Its schedule is not checked, so a task with a bad one opens."""
    return read_stored(text, is_one_off=is_one_off).known
