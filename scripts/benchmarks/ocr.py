"""Score the built-in OCR, and time it beside RapidOCR on the whole page, each on one core.

python -m scripts.benchmarks.ocr LABELS.json PAGE...

The labels are {"pages": [{"book": FOLDER, "page": FILE, "texts": [{"box": BOX, "text": WORDS}]}]}.
"""

import json
import unicodedata
from collections import Counter
from pathlib import Path

import cv2
import numpy as np
import tyro

from manga109story.annotate.bubbles import find_bubbles, trusted
from manga109story.annotate.lettering import cut
from manga109story.annotate.ocr import networks
from manga109story.annotate.ocr.texts import read_texts
from manga109story.annotate.order import order_texts
from manga109story.geometry import Box, centre, iou
from scripts.benchmarks.stopwatch import best_cpu

MATCH = 0.25  # The labelled boxes are loose.

Texts = list[tuple[Box, str]]


def read(page: np.ndarray) -> Texts:
    return read_texts(page, cv2.cvtColor(page, cv2.COLOR_BGR2GRAY))


def letters(words: str) -> str:
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKC", words).casefold().replace("ー", "")))


def edits(read: str, true: str) -> int:
    costs = np.arange(len(true) + 1)
    for letter in read:
        costs = np.minimum(costs + 1, np.r_[costs[0] + 1, costs[:-1] + [letter != other for other in true]])
        costs = np.minimum.accumulate(costs - np.arange(len(costs))) + np.arange(len(costs))
    return int(costs[-1])


def count(page: np.ndarray, true: Texts) -> Counter[str]:
    found = read(page)
    found = [found[i] for i in order_texts([box for box, _ in found])]
    mask = find_bubbles(page, None, [], [trusted(*text) for text in found])[1]
    pairs = [(mine, box) for mine, _ in found for box, _ in true if iou(mine, box) >= MATCH]
    counts = Counter(found=len(found), true=len(true), matched=min(len(dict(pairs)), len({box for _, box in pairs})))
    for box, words in true:
        inside = (text for mine, text in found if all(box[i] <= centre(mine)[i] <= box[i + 2] for i in (0, 1)))
        wanted = letters(words)
        wrong = min(len(wanted), edits(letters("".join(inside)), wanted))
        counts.update(letters=len(wanted), wrong=wrong, masked=int(cut(mask, box).mean() > 127.5))
    return counts


def main(labels: Path, pages: list[Path], /, repeats: int = 1) -> None:
    cv2.setNumThreads(1)
    networks.alphabet()  # This turns off onnxruntime's telemetry before RapidOCR imports it.
    from rapidocr import RapidOCR

    threads = {f"EngineConfig.onnxruntime.{kind}_op_num_threads": 1 for kind in ("intra", "inter")}
    whole_page = RapidOCR(params={"Global.log_level": "error", **threads})
    labelled = {(page["book"], page["page"]): page for page in json.loads(labels.read_text("utf-8"))["pages"]}
    total: Counter[str] = Counter()
    for path in pages:
        if (texts := labelled.get((path.parent.name, path.name), {}).get("texts")) is not None:
            page = cv2.imread(str(path))
            total.update(count(page, [(tuple(text["box"]), text["text"]) for text in texts]), pages=1)
            jobs = {"RapidOCR": lambda page=page: whole_page(page), "built in": lambda page=page: read(page)}
            total.update(best_cpu(jobs, repeats))
    print(f"{total['pages']} pages: {total['wrong'] / total['letters']:.1%} of {total['letters']:,} letters wrong")
    print(f"text F1 {2 * total['matched'] / (total['found'] + total['true']):.3f}")
    print(f"{total['masked']} of {total['true']} texts are mostly inside the bubble mask")
    for name in ("built in", "RapidOCR"):
        print(f"{name:<10}{1000 * total[name] / total['pages']:6.0f} ms a page")


if __name__ == "__main__":
    tyro.cli(main)
