"""Progress on standard error: a bar on a terminal, a line a minute elsewhere."""

import logging
import time
from datetime import timedelta

from rich import progress as bars
from rich.console import Console

log = logging.getLogger(__name__)
console = Console(stderr=True)

_SECONDS_BETWEEN_LINES = 60


class Progress(bars.Progress):
    """A context in which to call `add` after each piece of work."""

    def __init__(
        self, title: str, total: int, *, done: int = 0, shown: bool = True
    ) -> None:
        super().__init__(
            bars.TextColumn(title),
            bars.BarColumn(),
            bars.MofNCompleteColumn(),
            bars.TimeRemainingColumn(),
            bars.TextColumn("left  {task.fields[note]}"),
            console=console,
            transient=True,
            redirect_stdout=False,
            refresh_per_second=2,
            speed_estimate_period=600,  # batches differ widely in length
            disable=not (shown and console.is_terminal),
        )
        self._job = self.add_task(title, total=total, completed=done, note="")
        self._next_line = time.monotonic() + _SECONDS_BETWEEN_LINES
        self._in_lines = shown and not console.is_terminal

    def add(self, amount: float = 1, note: str = "") -> None:
        self.update(self._job, advance=amount, note=note)
        if self._in_lines and time.monotonic() > self._next_line:
            self._next_line = time.monotonic() + _SECONDS_BETWEEN_LINES
            job = self.tasks[0]
            left = timedelta(seconds=round(job.time_remaining or 0))
            done = f"{int(job.completed)}/{job.total}"
            log.info("%s %s, %s left  %s", job.description, done, left, note)
