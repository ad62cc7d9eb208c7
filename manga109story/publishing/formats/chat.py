"""Conversations for fine-tuning a vision model as a captioner.

Each asks what `caption` asks and answers as `caption` expects, so the tuned model can caption other books.
"""

import json
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from manga109story.publishing.export_folder import Export
from manga109story.publishing.formats.common import Item, how_to_load, write_image_folders
from manga109story.schema import Page, Split
from manga109story.workspace import caption_sets

if TYPE_CHECKING:
    from manga109story.captioning.settings import Settings


def write(export: Export) -> str:
    from manga109story.captioning.settings import settle

    export.contents = (
        "Conversations in which a model is shown a manga page with numbered panels, and captions it. "
        "Each split's `metadata.jsonl` has their `messages` and `images`."
    )
    stored = next(
        (each.settings for each in caption_sets.model_sets(export.workspace) if each.name == export.captions), {}
    )
    settings = settle({}, {"language": stored["language"]} if "language" in stored else {})
    write_image_folders(export, partial(_conversation, settings=settings))
    return how_to_load(export)


def _conversation(export: Export, split: Split, page: Page, settings: "Settings") -> Iterator[Item]:
    from manga109story.captioning import questions

    def draw(path: Path) -> None:
        export.workspace.read(page.image)  # Refuses a damaged one.
        path.write_bytes(questions.page_image(export.workspace.root, page, settings))

    name = f"{page.id}.jpg"
    export.make(f"{split}/{name}", export.key(page), draw)
    captions = [{"number": number, "caption": panel.caption} for number, panel in enumerate(page.panels, 1)]
    reply = json.dumps({"panels": captions, "story": page.story or "", "flags": page.flags or []}, ensure_ascii=False)
    question = questions.about_page(page, settings).text
    messages = [
        {"role": "user", "content": [{"type": "image"}, {"type": "text", "text": question}]},
        {"role": "assistant", "content": [{"type": "text", "text": reply}]},
    ]
    # Trainers that read the file take `images`. `datasets` replaces it with the pictures of `file_names`.
    yield {"id": page.id, "messages": messages, "images": [name], "file_names": [name]}
