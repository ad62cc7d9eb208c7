"""Count the blanked bubbles in which RapidOCR still reads something.

python -m scripts.benchmarks.blanking WORKSPACE [--books TITLE...]
"""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import tyro
from rapidocr import RapidOCR

from manga109story.geometry import area, share_inside
from manga109story.publishing.blanking import blank_bubbles
from manga109story.publishing.crop import mask_pixels
from manga109story.schema import Page
from manga109story.storage.images import decode
from manga109story.workspace.folder import Workspace
from scripts.benchmarks.stopwatch import Stopwatch


def lettered(reader: RapidOCR, pixels: np.ndarray, mask: np.ndarray, page: Page) -> dict[int, str]:
    """What is read in each bubble, by its index. A line counts if its middle is on the mask."""
    found, read = reader(pixels), {}
    for corners, words in zip(found.boxes, found.txts, strict=True) if found.txts else ():
        x, y = corners.mean(axis=0).astype(int)
        holders = [n for n, bubble in enumerate(page.bubbles) if share_inside((x, y, x + 1, y + 1), bubble.box)]
        if holders and mask[y, x] and words.strip():
            index = min(holders, key=lambda n: area(page.bubbles[n].box))
            read[index] = read.get(index, "") + words
    return read


def main(workspace: Path, /, books: Sequence[str] = ()) -> None:
    """Print each bubble that is still read. Those in which nothing was read before blanking do not count.

    Args:
        workspace: A built workspace.
        books: Its books to use, if not all.
    """
    space, watch = Workspace.open(workspace), Stopwatch()
    reader = RapidOCR(params={"EngineConfig.onnxruntime.intra_op_num_threads": 1, "Global.log_level": "error"})
    pages = [page for book in space.books() if not books or book.title in books for page in space.records(book)]
    left = total = 0
    for page in pages:
        pixels, mask = decode(space.read(page.image)).pixels, mask_pixels(space, page.bubble_mask)
        with watch("blanking"):
            blanked = blank_bubbles(
                pixels, mask, [each.box for each in page.bubbles], [each.box for each in page.texts]
            )
        before, after = (lettered(reader, each, mask, page) for each in (pixels, blanked))
        total += len(before | after)
        for index, words in after.items():
            print(f"{page.id}, bubble at {page.bubbles[index].box}: {words!r}", flush=True)
            left += 1
    print(f"Nothing is read in {total - left} of {total} lettered bubbles ({1 - left / total:.1%}).")
    print(f"Blanking takes {1000 * watch.cpu['blanking'] / len(pages):.0f} ms of CPU a page, on {len(pages)}.")


if __name__ == "__main__":
    tyro.cli(main)
