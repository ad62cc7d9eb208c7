"""Measure `check` on OpenMantra pages: what it finds, and its speed beside a plain transformers loop.

python -m scripts.benchmarks.check quality OPEN_MANGA FOLDER
python -m scripts.benchmarks.check speed OPEN_MANGA FOLDER

OPEN_MANGA holds manga109/ and story.json. FOLDER keeps a workspace and its embeddings between runs.
"""

import json
import random
import shutil
from collections.abc import Iterator
from itertools import combinations
from pathlib import Path
from typing import Literal

import numpy as np
import torch
import tyro
from PIL import Image
from transformers import AutoModel, AutoProcessor

import manga109story
from manga109story.checking import embeddings
from manga109story.checking.fit import fit
from manga109story.checking.judge import SIGLIP, Judge
from manga109story.checking.network import Network, Precision
from manga109story.geometry import iou
from manga109story.schema import Page
from manga109story.workspace import rows
from manga109story.workspace.folder import Workspace
from scripts.benchmarks.stopwatch import best_cpu

STRANGERS = 10  # Other pages whose captions each page is given.


def labelled(data: Path, space: Workspace) -> list[Page]:
    """The workspace's pages with story.json's captions."""
    story = json.loads((data / "story.json").read_text("utf-8"))
    labels = {(page["book"], page["spread"], page["side"]): page["panels"] for page in story["pages"]}
    found = []
    for page in (page for book in space.books() for page in rows.pages(space, book)):
        panels = []
        for panel in page.panels:
            label = max(labels[page.book, page.file, page.side], key=lambda each: iou(each["box"], panel.box))
            panels.append(panel.model_copy(update={"caption": label["caption"]}))
        found.append(page.model_copy(update={"panels": panels}))
    return found


def cases(page: Page, captions: dict[str, np.ndarray], pages: list[Page]) -> Iterator[tuple[str, np.ndarray]]:
    """The embeddings of a page's captions, as they are and spoilt in each way."""
    own, chance = captions[page.id], random.Random(page.id)
    yield "good", own
    for first, second in combinations(range(len(own)), 2):
        swapped = own.copy()
        swapped[[first, second]] = own[[second, first]]
        yield "neighbours swapped" if second == first + 1 else "others swapped", swapped
    for step in (1, -1):
        yield "shifted", np.roll(own, step, axis=0)
    for kind, same_book in ("another book's", False), ("another page's", True):
        others = [each for each in pages if each is not page and (each.book == page.book) == same_book]
        for other in chance.sample(others, STRANGERS):
            yield kind, captions[other.id].take(range(len(own)), axis=0, mode="wrap")


def quality(judge: Judge, pages: list[Page]) -> None:
    vectors = zip(pages, judge.embeddings.of_captions(pages), strict=True)
    captions = {page.id: np.stack(list(each.values())) for page, each in vectors}
    doubted: dict[str, dict[str, list[bool]]] = {}
    for page in pages:
        panels = judge.embeddings.of_panels([page])[0]
        for kind, given in cases(page, captions, pages):
            doubted.setdefault(kind, {}).setdefault(page.book, []).append(
                fit(given, panels, judge.typical).doubted.any()
            )
            if kind in ("good", "another book's"):
                alone = [fit(given[[n]], panels[[n]], judge.typical).doubted.any() for n in range(len(panels))]
                doubted.setdefault(f"one panel, {kind}", {}).setdefault(page.book, []).extend(alone)
    for kind, books in doubted.items():
        shares = (f"{book} {sum(each)}/{len(each)} ({np.mean(each):.1%})" for book, each in books.items())
        print(f"{kind:<27}", *(f"{each:<32}" for each in shares))


def speed(judge: Judge, pages: list[Page]) -> None:
    model, processor = AutoModel.from_pretrained(SIGLIP), AutoProcessor.from_pretrained(SIGLIP)
    cache = judge.workspace.root / embeddings.FOLDER
    _ = judge.typical

    def plain() -> None:
        for page in pages:
            image = Image.open(judge.workspace.root / page.image).convert("RGB")
            crops, texts = [image.crop(each.box) for each in page.panels], [each.caption for each in page.panels]
            with torch.inference_mode():
                model(**processor(text=texts, images=crops, padding="max_length", truncation=True, return_tensors="pt"))

    def first_set() -> None:
        shutil.rmtree(cache)
        list(judge.scores(pages))

    def second_set() -> None:
        turned = [[each.model_copy(update={"caption": f"So {each.caption}"}) for each in page.panels] for page in pages]
        list(judge.scores([page.model_copy(update={"panels": new}) for page, new in zip(pages, turned, strict=True)]))

    for name, seconds in best_cpu({"plain loop": plain, "check": first_set, "second set": second_set}, 2).items():
        print(f"{name:<12}{seconds / len(pages):6.2f} s of CPU a page")


def main(
    job: Literal["quality", "speed"], data: Path, folder: Path, /, precision: Precision | None = None, pages: int = 6
) -> None:
    """
    Args:
        precision: If not the fastest on this machine.
        pages: How many to time.
    """
    network = Network(SIGLIP, precision)
    root = folder.resolve() / f"{job}-{network.precision}"
    if not root.exists():
        manga109story.build(data / "manga109", workspace=root)
    judge = Judge(Workspace.open(root), "story")
    judge.embeddings.network = network
    captioned = labelled(data, judge.workspace)
    print(f"{SIGLIP} in {network.precision}")
    if job == "quality":
        quality(judge, captioned)
    else:
        speed(judge, captioned[:pages])


if __name__ == "__main__":
    tyro.cli(main)
