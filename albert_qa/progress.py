"""Progress on standard error: a bar on a terminal, a line a minute elsewhere."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

from rich import progress as bars
from rich.console import Console

log = logging.getLogger(__name__)
console = Console(stderr=True)

_SECONDS_BETWEEN_LINES = 60


@contextmanager
def progress(title: str, total: int, done: int = 0) -> Iterator[Callable[[str], None]]:
    """Yields a function to call, with a short note, after each unit of work."""
    bar = bars.Progress(
        bars.TextColumn(title),
        bars.BarColumn(),
        bars.MofNCompleteColumn(),
        bars.TimeRemainingColumn(),
        bars.TextColumn("left  {task.fields[note]}", markup=False),
        console=console,
        transient=True,
        redirect_stdout=False,
        refresh_per_second=2,
        speed_estimate_period=600,  # batches differ widely in length
        disable=not console.is_terminal,
    )
    task = bar.add_task(title, total=total, completed=done, note="")
    last_line = time.monotonic()

    def advance(note: str) -> None:
        nonlocal last_line
        bar.update(task, advance=1, note=note)
        if bar.disable and time.monotonic() - last_line > _SECONDS_BETWEEN_LINES:
            last_line = time.monotonic()
            state = bar.tasks[0]
            left = timedelta(seconds=round(state.time_remaining or 0))
            log.info("%s %d/%d, %s left  %s", title, state.completed, total, left, note)

    with bar:
        yield advance
