"""What a step's reference to an output or a parameter stands for, in one run of its workflow."""

from tickwork.common.errors import Unstartable
from tickwork.common.suggestions import did_you_mean
from tickwork.core.db.indexes import along
from tickwork.core.models import Run, RunState
from tickwork.core.runs import launch
from tickwork.core.runs.workflows import output_files
from tickwork.spec import params
from tickwork.spec.kinds import RunKind
from tickwork.spec.references import Reference


def value_of(workflow: Run, text: str) -> str:
    """Raises `Unstartable` if it has none. The step that it names must have ended."""
    step, name = Reference.read(text, workflow.definition.spec.params)
    if not step:
        if (value := launch.param_values(workflow).get(name)) is None:
            raise Unstartable(f"the parameter {name} has no value")
        return params.as_text(value)
    # A retry adds new runs for the steps that it repeats, and the last of each counts.
    runs = along("runs_of_parent", Run.objects.filter(parent=workflow, step=step))
    run = runs.latest("pk")
    if name in run.outputs:
        return str(run.outputs[name])
    if (long := _long_value(run.doer, name)) is not None:
        return long
    if run.state != RunState.SUCCEEDED:
        # A step that the same ending skips, or fails to judge, is not yet stored as such.
        why = f"its state is {run.state}" if run.started_at else "it did not run"
        raise Unstartable(f"step {step} did not publish {name}: {why}")
    guess = did_you_mean(name, run.outputs)
    raise Unstartable(f"step {step} did not publish {name}{guess and '.' + guess}")


def _long_value(run: Run, name: str) -> str | None:
    if run.kind is not RunKind.FAN_OUT:
        files = output_files.of_last_attempts([run.pk]).filter(name=name)
        return files.values_list("text", flat=True).first()
    items = output_files.items_of(run.pk)
    is_published = any(name in item.outputs for item in items)
    was_empty = not items and run.state == RunState.SUCCEEDED
    return output_files.array_of(items, name) if is_published or was_empty else None
