"""Load a caption set as users do, then describe its first row and draw it: demo_row.py NAME OUT.png"""

import sys
from textwrap import shorten

from datasets import load_dataset

from manga109story.picture import draw_row

name, out = sys.argv[1:]
row = next(iter(load_dataset("manga109story", name).values()))[0]
print(f"{row['id']}, captioned by {row['captioner']}:")
for number, panel in enumerate(row["panels"], 1):
    who = " and ".join(each["english"] for each in panel["characters"])
    match = "not judged" if panel["match"] is None else f"match {panel['match']:.2f}"
    print(f"  {number}. {who} ({match}): {shorten(panel['caption'], 90)}")
draw_row(row).save(out)
