"""The progress bar of every long job."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

LOG_LINES = 10  # A log file cannot redraw a bar, so it gets this many plain lines instead.


@contextmanager
def progress(job: str, total: int) -> Iterator[Callable[[int], None]]:
    """Show progress on stderr. Yields a function that takes the number of steps just done."""
    console = Console(stderr=True, markup=False, highlight=False)
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task(job, total=total)
        done = 0

        def advance(steps: int) -> None:
            nonlocal done
            before, done = done, done + steps
            bar.advance(task, steps)
            if not console.is_terminal and total and done * LOG_LINES // total > before * LOG_LINES // total:
                console.print(f"{job}: {done}/{total}")

        yield advance
