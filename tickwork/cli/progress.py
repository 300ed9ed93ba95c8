"""Progress bars. They go to stderr, and only if that is a terminal."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from tickwork.cli.terminal import console, harmless

Report = Callable[[int, int], None]


@contextmanager
def progress_bar(label: str, *, in_bytes: bool = True) -> Iterator[Report]:
    """Yield a function that takes the amount done and the total, as an upload's `on_progress`."""
    if not sys.stderr.isatty():
        yield lambda done, total: None
        return
    from rich import progress

    with progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.DownloadColumn() if in_bytes else progress.MofNCompleteColumn(),
        progress.TimeRemainingColumn(),
        console=console(stderr=True),
        transient=True,
        redirect_stdout=False,
    ) as bars:
        bar = bars.add_task(harmless(label), total=None)
        yield lambda done, total: bars.update(bar, completed=done, total=total)
