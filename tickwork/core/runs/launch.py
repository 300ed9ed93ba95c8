"""What a run inherits when it starts: its zone, its parameters, and any fault."""

from tickwork.common.errors import Invalid, Unstartable
from tickwork.core.models import Run
from tickwork.spec import params
from tickwork.spec.kinds import RunKind

# Only a node of 1.0.0 takes this for a fault. It would start a task's run without its item.
_NEEDS_ITEM = "a node of an earlier release cannot set TICKWORK_ITEM. Upgrade it, and rerun"


def timezone_of(run: Run) -> str:
    """That of the outermost task, whose due time all steps share. Empty for a one-off run."""
    for member in run.lineage:
        if member.timezone or member.task_id:
            return member.timezone or member.definition.spec.timezone
    return ""


def param_values(run: Run) -> dict[str, params.Plain]:
    """Its own parameters, over those of the workflows that it is part of, over its defaults."""
    inherited, defaults = inherited_params(run), params.defaults(run.definition.spec.params)
    # Its own come last: of two names that differ only in case, the later gives the variable.
    own = {name: value for name, value in defaults.items() if name not in inherited} | run.params
    return inherited | own


def inherited_params(run: Run) -> dict[str, params.Plain]:
    return {name: value for older in run.lineage[:-1] for name, value in older.params.items()}


def checked_params(run: Run) -> dict[str, params.Plain]:
    """`param_values`, checked again: the task may have been edited since the run was asked for."""
    declared, values = run.definition.spec.params, param_values(run)
    own = {name: value for name, value in values.items() if name in declared or name in run.params}
    try:
        return values | params.check(declared, own)
    except Invalid as error:
        raise Unstartable(str(error)) from None


def fault_for_old_nodes(parent: Run) -> str:
    """The `fault` of this run's children, if nothing is wrong with them."""
    is_for_item = parent.kind is RunKind.FAN_OUT or any(run.is_item for run in parent.lineage)
    return _NEEDS_ITEM if is_for_item else ""


def require_sound(run: Run) -> None:
    if run.fault and run.fault != _NEEDS_ITEM:
        raise Unstartable(run.fault)
