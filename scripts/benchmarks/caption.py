"""Measure `caption` against a loopback server: its rate, its memory, and its CPU time beside distilabel's.

    python -m venv RIVAL && RIVAL/bin/pip install . "distilabel[openai]" requests
    python -m scripts.benchmarks.caption SOURCE --rival RIVAL/bin/python

The pages of SOURCE are repeated to the sizes needed. Run it from the repository's root.
"""

import subprocess
import sys
import tempfile
from contextlib import chdir
from itertools import cycle
from pathlib import Path
from typing import NamedTuple

import tyro

from manga109story.storage import files
from manga109story.workspace import rows
from manga109story.workspace.folder import Manifest, Workspace
from scripts.benchmarks import stopwatch
from testbed.loopback import Loopback, Request, Response, good

IN_FLIGHT = 64
REPLY_SECONDS = 1.0
BOOK_PAGES = 192
BUILT = "built"
# Even the build runs apart, since a child's peak memory starts from its parent's.
PROGRAM = [sys.executable, "-m", "manga109story"]
RIVAL = Path(__file__).with_name("caption_distilabel.py").resolve()


class Measured(NamedTuple):
    cpu: float
    wall: float
    sending: float
    """Seconds from the first request to the last reply."""
    megabytes: float


def repeat(pages: int, root: Path) -> Path:
    """A workspace of so many pages, which repeats the built ones and shares their images."""
    built, workspace = Workspace.open(BUILT), Workspace.open(root, create=True)
    first = built.books()[0]
    source = cycle(page for book in built.books() for page in rows.pages(built, book))
    books = []
    for start in range(0, pages, BOOK_PAGES):
        title, lines = f"Book{start}", []
        for number, page in zip(range(start, min(start + BOOK_PAGES, pages)), source, strict=False):
            changes = {"id": f"page{number}", "book": title, "image": str(built.root / page.image)}
            lines.append(page.model_copy(update=changes).model_dump_json())
        records = workspace.store("records", "\n".join(lines).encode(), ".jsonl")
        books.append(first.model_copy(update={"title": title, "records": records, "pages": len(lines)}))
    files.write(workspace.manifest, Manifest(books=books).model_dump_json())
    subprocess.run([*PROGRAM, "link", "--workspace", root], check=True, capture_output=True)
    return workspace.root


def measure(command: list[str], pages: int) -> Measured:
    """Run a client, whose last argument is the server's address."""
    arrivals: list[float] = []

    def answer(request: Request) -> Response:
        arrivals.append(request.time)
        return good(request)

    with Loopback(answer, delay=REPLY_SECONDS, keep=False) as server:
        used = stopwatch.run([*command, server.url])
    if len(arrivals) != pages:
        sys.exit(f"{len(arrivals)} of {pages} pages were asked by {command}:\n{used.output}")
    return Measured(used.cpu, used.clock, max(arrivals) + REPLY_SECONDS - min(arrivals), used.megabytes)


def ours(root: Path, prompt: str) -> list[str]:
    options = ["--model", "seer", "--prompt", prompt, "--concurrency", str(IN_FLIGHT), "--workspace", str(root)]
    return [*PROGRAM, "caption", prompt, *options, "--base-url"]


def compare_cpu(rival: Path, sizes: tuple[int, int]) -> None:
    """Two sizes give the cost of each further page, in which start-up has no part."""
    roots = [repeat(size, Path(f"cpu{size}")) for size in sizes]
    for prompt in ("numbered", "paper"):
        clients = {"caption": [ours(root, prompt) for root in roots]}
        for rows_kept in ("default", "lean"):
            commands = [[str(rival), str(RIVAL), str(root), prompt, rows_kept, str(IN_FLIGHT)] for root in roots]
            clients[f"distilabel, {rows_kept}"] = commands
        further = {}
        for client, commands in clients.items():
            small, large = map(measure, commands, sizes)
            further[client] = (large.cpu - small.cpu) / (sizes[1] - sizes[0])
            print(
                f"--prompt {prompt}, {client}: {large.cpu / sizes[1] * 1000:.1f} ms a page in all, "
                f"{further[client] * 1000:.1f} ms for each further page "
                f"(ours is {further['caption'] / further[client]:.2f} of that), {large.megabytes:.0f} MB",
                flush=True,
            )


def measure_rate(pages: int) -> None:
    run = measure(ours(repeat(pages, Path(f"rate{pages}")), "numbered"), pages)
    ideal = pages / IN_FLIGHT * REPLY_SECONDS
    print(
        f"{pages} pages: {ideal / run.sending:.1%} of the ideal rate while sending, "
        f"{ideal / run.wall:.1%} over the whole command, {run.megabytes:.0f} MB",
        flush=True,
    )


def main(
    source: Path,
    /,
    rival: Path | None = None,
    cpu_pages: tuple[int, int] = (192, 1152),
    rate_pages: tuple[int, ...] = (1920, 7680),
) -> None:
    """Compare CPU time if `rival` names a Python that has distilabel, then measure the rate and the memory."""
    source, rival = source.resolve(), rival.absolute() if rival else None
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        subprocess.run([*PROGRAM, "build", source, "--workspace", BUILT], check=True, capture_output=True)
        if rival:
            compare_cpu(rival, cpu_pages)
        for pages in rate_pages:
            measure_rate(pages)


if __name__ == "__main__":
    tyro.cli(main)
