"""The rival in caption.py: the same prompts and images through a distilabel pipeline.

It keeps distilabel's cache, which is its way of resuming. It does not check the replies.
"""

import base64
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from itertools import islice
from typing import Any

from distilabel.models import OpenAILLM
from distilabel.pipeline import Pipeline
from distilabel.steps import GeneratorStep, StepInput
from distilabel.steps.tasks import TextGenerationWithImage

from manga109story.captioning import questions
from manga109story.captioning.settings import settle
from manga109story.workspace import rows
from manga109story.workspace.folder import Workspace


class LoadPages(GeneratorStep):
    root: str
    prompt: str

    @property
    def outputs(self) -> list[str]:
        return ["id", "instruction", "image"]

    def process(self, offset: int = 0) -> Iterator[tuple[list[dict[str, Any]], bool]]:
        workspace, settings = Workspace.open(self.root), settle({}, {"prompt": self.prompt})
        pages = islice((page for book in workspace.books() for page in rows.pages(workspace, book)), offset, None)
        for left in range(sum(book.pages for book in workspace.books()) - offset, 0, -self.batch_size):
            batch = [
                {
                    "id": page.id,
                    "instruction": questions.about_page(page, settings).text,
                    "image": base64.b64encode(questions.page_image(workspace.root, page, settings)).decode(),
                }
                for page in islice(pages, self.batch_size)
            ]
            yield batch, left <= self.batch_size


class LeanGeneration(TextGenerationWithImage):
    """Drops the image from each finished row, which spares distilabel from storing it."""

    def process(self, inputs: StepInput) -> Iterator[list[dict[str, Any]]]:
        for batch in super().process(inputs):
            yield [{**row, "image": ""} for row in batch]


def main(root: str, prompt: str, rows_kept: str, in_flight: str, url: str) -> None:
    task = partial(LeanGeneration, add_raw_input=False) if rows_kept == "lean" else TextGenerationWithImage
    with tempfile.TemporaryDirectory() as cache:
        with Pipeline(name="captions", cache_dir=cache) as pipeline:
            model = OpenAILLM(model="seer", base_url=url, api_key="none", generation_kwargs={"max_new_tokens": 4096})
            LoadPages(root=root, prompt=prompt, batch_size=int(in_flight)) >> task(
                llm=model, image_type="base64", input_batch_size=int(in_flight)
            )
        assert all(pipeline.run()["default"]["train"]["generation"])


if __name__ == "__main__":
    main(*sys.argv[1:])
