"""`tickwork runs show`: what a run executed and, if it failed, what had changed."""

import json
import shlex
from collections.abc import Iterator, Mapping

from tickwork.cli.connection import JsonOption, ProjectOption, connect
from tickwork.cli.remote import following
from tickwork.cli.remote.runs import RunArgument
from tickwork.cli.tables import in_utc, print_fields, print_table
from tickwork.cli.terminal import harmless, print_json
from tickwork.client.records import Change, Changes, Launch, Plain, Ran, Run
from tickwork.common.command_lines import command_line


def show(run_id: RunArgument, as_json: JsonOption = False, project: ProjectOption = None) -> None:
    """Show what a run executed and, if it failed, what changed since the last success."""
    run = connect(project).get_run(run_id)
    if as_json:
        print_json(run.data)
        return
    print(harmless(following.describe(run)), end="\n\n")
    fields = _of_run(run)
    fields |= _of_ran(run.ran, run.project) if run.ran else {"Parameters": _pairs(run.params)}
    print_fields({label: value for label, value in fields.items() if value})
    if run.approval and run.approval.message:
        _print_block("Message:", run.approval.message)
    if run.ran and "\n" in (run.ran.command or ""):
        _print_block("Command:", run.ran.command or "")
    if run.ran and len(run.attempts) > 1:
        _print_attempts(run, run.ran)
    if run.changes:
        _print_changes(run.changes)


def _of_run(run: Run) -> dict[str, object]:
    return {
        "Due": run.due_at,
        "Started": run.started_at,
        "Finished": run.finished_at,
        "Part of": run.parent and f"run {run.parent}",
        "Item": run.item,
        "Items": ", ".join(f"{count:,} {state}" for state, count in (run.items or {}).items()),
        "Rerun of": run.rerun_of and f"run {run.rerun_of}",
        "Event": run.event and run.event.summary + f", the last of {run.count:,}" * (run.count > 1),
        "Outputs": _pairs(run.outputs),
    }


def _of_ran(ran: Ran, project: str) -> dict[str, object]:
    inputs = (
        _pairs({f"{each.step}.{each.name}" if each.step else each.name: each.value})
        for each in ran.inputs or []
    )
    parts = command_line("runs", "--parent", ran.run, project=project)
    has_folder = ran.node and not ran.routine
    own_folder = "a private copy of the bundle" if ran.bundle else "a temporary one of its own"
    return {
        "Task": ran.task and f"{ran.task}, version {ran.task_version}",
        "Apply": ran.apply,
        "Commit": ran.commit and ran.commit + ", with uncommitted changes" * ran.dirty,
        "Parts": not ran.node and f"see `{parts}`",
        "Command": None if "\n" in (ran.command or "") else ran.command,
        "Shell": ran.shell,
        "Script": ran.script and _script(ran.script, ran),
        "Bundle": ran.bundle and _bundle(ran),
        "Setup": ran.setup and ran.setup.strip().replace("\n", "; "),
        "Image": ran.image,
        "Digest": ran.image_digest,
        "Interpreter": ran.interpreter,
        "Arguments": shlex.join(ran.args),
        "Definition": ran.routine and f"{ran.kind} {json.dumps(ran.routine, ensure_ascii=False)}",
        "Parameters": _pairs(ran.params),
        "Inputs": "no longer known" if ran.inputs is None else " ".join(inputs),
        "Variables": ", ".join(ran.variables),
        "Secrets": ", ".join(ran.secrets),
        "Node": ran.node,
        "User": ran.node and (ran.user or "not reported"),
        "Folder": has_folder and (ran.folder or own_folder),
    }


def _pairs(values: Mapping[str, Plain]) -> str:
    texts = {n: v if isinstance(v, str) else json.dumps(v) for n, v in values.items()}
    return " ".join(f"{name}={shlex.quote(text)}" for name, text in texts.items())


def _script(name: str, launch: Launch) -> str:
    version = f", version {launch.script_version}" if launch.script_version else ""
    return f"{name}{version}{' (since deleted)' if launch.script_deleted else ''}"


def _bundle(ran: Ran) -> str:
    version = f", version {ran.bundle_version}" if ran.bundle_version else ""
    return f"{ran.bundle}{version}{' (since deleted)' if ran.bundle_deleted else ''}"


def _print_attempts(run: Run, ran: Ran) -> None:
    rows = []
    for attempt, launch in zip(run.attempts, ran.attempts, strict=True):
        script = ran.script and _script(ran.script, launch)
        place = [launch.node, launch.user, launch.folder]
        rows.append([attempt.number, attempt.state, *place, script, attempt.reason])
    print()
    print_table(["ATTEMPT", "STATE", "NODE", "USER", "FOLDER", "SCRIPT", "REASON"], rows)


def _print_changes(changes: Changes) -> None:
    if not changes.items:
        print(f"\n{harmless(changes.summary)}")
        return
    print(f"\nChanged since the last success, run {changes.last_success}:")
    for change in changes.items:
        _print_block(change.summary, "\n".join(_details(change)))
    if changes.left_out:
        print(f"\nAnd {changes.left_out:,} more.")


def _details(change: Change) -> Iterator[str]:
    for edit in change.edits:
        version = f"version {edit.version} " if edit.version else ""
        yield f"{version}by {edit.by}, {in_utc(edit.at)} UTC"
    if change.kind in ("parameter", "input"):
        before, after = (
            "not set" if value is None else shlex.quote(str(value))
            for value in (change.before, change.after)
        )
        yield f"was {before}, now {after}"
    if lines := change.diff or change.no_diff:
        yield lines


def _print_block(heading: str, text: str) -> None:
    print(f"\n{harmless(heading)}")
    for line in text.splitlines():
        print(f"  {harmless(line.expandtabs())}")
