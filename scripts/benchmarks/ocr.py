"""Time the built-in OCR beside RapidOCR on the whole page, each on one core.

python -m scripts.benchmarks.ocr PAGE...
"""

from pathlib import Path

import cv2
import tyro

from manga109story.annotate.ocr import networks
from manga109story.annotate.ocr.texts import read_texts
from scripts.benchmarks.stopwatch import best_cpu


def main(pages: list[Path], /, repeats: int = 2) -> None:
    cv2.setNumThreads(1)
    networks.alphabet()  # This turns off onnxruntime's telemetry before RapidOCR imports it.
    from rapidocr import RapidOCR

    threads = {f"EngineConfig.onnxruntime.{kind}_op_num_threads": 1 for kind in ("intra", "inter")}
    whole_page = RapidOCR(params={"Global.log_level": "error", **threads})
    totals = {"RapidOCR": 0.0, "built in": 0.0}
    for path in pages:
        page = cv2.imread(str(path))
        jobs = {
            "RapidOCR": lambda page=page: whole_page(page),
            "built in": lambda page=page: read_texts(page, cv2.cvtColor(page, cv2.COLOR_BGR2GRAY)),
        }
        for name, seconds in best_cpu(jobs, repeats).items():
            totals[name] += seconds
    for name, seconds in totals.items():
        print(f"{name:<10}{1000 * seconds / len(pages):6.0f} ms a page")
    print(f"The built-in OCR takes {totals['built in'] / totals['RapidOCR']:.2f} of RapidOCR's time.")


if __name__ == "__main__":
    tyro.cli(main)
