"""The variables that tell an attempt's process of its run."""

from datetime import UTC
from functools import lru_cache

from tickwork.common.errors import Unstartable
from tickwork.core.db.database import retrying
from tickwork.core.definitions import script_text
from tickwork.core.models import Attempt, Run, ScriptVersion
from tickwork.core.runs.events import records as events
from tickwork.core.runs.inputs import MAX_INPUT_BYTES, Inputs, named_in, size_of
from tickwork.core.runs.launch import checked_params, require_sound, timezone_of
from tickwork.core.runs.workflows import output_files, upstreams
from tickwork.schedules import ScheduleError, load_zone
from tickwork.spec import items, params


@retrying
def variables(attempt: Attempt, node_name: str) -> dict[str, str]:
    run: Run = attempt.run
    require_sound(run)
    lineage = run.lineage
    found = {
        **_inputs(attempt, lineage),
        **params.as_variables(checked_params(run)),
        "TICKWORK_RUN_ID": str(run.pk),
        "TICKWORK_ATTEMPT": str(attempt.number),
        "TICKWORK_FENCE": str(attempt.pk),
        "TICKWORK_TASK": run.definition.task_name,
        "TICKWORK_NODE": node_name,
        **_due_time(run),
        **events.variables(run),
    }
    if run.parent_id:
        found["TICKWORK_PARENT_RUN_ID"] = str(run.parent_id)
    for member in lineage:
        if member.item is not None:
            found |= items.variables(member.item, member.step)
        elif member.step and not member.is_node_run:
            found["TICKWORK_STEP"] = member.step
    if run.is_node_run:
        found["TICKWORK_BROADCAST_INDEX"] = str(run.shard)
        found["TICKWORK_BROADCAST_TOTAL"] = str(run.shards)
    return found


def _due_time(run: Run) -> dict[str, str]:
    zone = timezone_of(run) or "UTC"
    try:
        local = run.due_at.astimezone(load_zone(zone))
    except ScheduleError as error:  # This node's list of zones may be an older one.
        raise Unstartable(str(error)) from None
    return {
        "TICKWORK_DUE_AT": run.due_at.astimezone(UTC).isoformat().replace("+00:00", "Z"),
        "TICKWORK_DUE_LOCAL": local.isoformat(),
        "TICKWORK_DUE_DATE": local.date().isoformat(),
        "TICKWORK_TIMEZONE": zone,
    }


def _inputs(attempt: Attempt, lineage: list[Run]) -> dict[str, str]:
    """The outputs of the runs that these come after. A step's own hide its workflow's."""
    inputs = Inputs()
    of_event = [(source.folder, source.outputs) for source in events.sources(lineage[0])]
    inputs.add(of_event)
    size = size_of(of_event)
    for member in lineage:
        inputs.add(published := upstreams.outputs(member))
        size += size_of(published)
        for step, path, file in output_files.before(member):
            inputs.leave_out(step, file.too_long, path)
    if size > MAX_INPUT_BYTES:
        raise Unstartable(f"the outputs of the runs before it exceed {MAX_INPUT_BYTES // 1024} KiB")
    if (inputs.clashes or inputs.too_long) and (problem := inputs.problem_with(_used_by(attempt))):
        raise Unstartable(problem)
    return inputs.values


def _used_by(attempt: Attempt) -> frozenset[str]:
    code: str = attempt.run.definition.spec.model_dump_json(exclude={"description"})
    # A Python file of definitions holds the functions of other steps too.
    if (version := attempt.script_version) and "tickwork.sdk.call" not in code:
        return named_in(code) | _used_by_script(version, version.blob.checksum)
    return named_in(code)


@lru_cache(maxsize=64)
def _used_by_script(version: ScriptVersion, checksum: str | None) -> frozenset[str]:
    """Remembered by its content, as each item of a fan-out asks."""
    try:
        return named_in(script_text.read(version).text)
    except script_text.Lost:
        raise Unstartable("its script is missing from the storage, or damaged") from None
    except script_text.NotText:
        return frozenset()
