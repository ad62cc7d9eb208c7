"""A trained run as the `Generator` that the toolkit's stories and scores work with."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from manga109story.scoring import held_out
from manga109story.shard_format import read_manifest
from manga109story.shard_format.stream import Order
from manga109story.stories.generator import Asked, Drawing, Figures, Generator
from manga109story.stories.layouts import Layout, choose
from reference_model.config import PIXELS
from reference_model.encoders import MODEL_FILES, fetch_t5
from reference_model.hub import fetch
from reference_model.pipeline import MangaDiffusion

PAGES_A_PASS = {"cuda": 4}  # One page leaves a GPU partly idle. A CPU gains nothing from more.


class RunGenerator(Generator):
    def __init__(
        self,
        run: Path | str,
        steps: int | None = None,
        guidance: float | None = None,
        vae: Path | str | None = None,
        text_encoder: Path | str | None = None,
    ) -> None:
        self.pipeline = MangaDiffusion.from_pretrained(run, vae=vae, text_encoder=text_encoder)
        config = self.pipeline.config.changed(sample_steps=steps, guidance=guidance)
        self.preset = config.preset
        self.step, self.trained_on = self.pipeline.step, self.pipeline.captions.model_dump()
        self.size, self.sample_steps, self.guidance = config.size, config.sample_steps, config.guidance
        self.draws_whole_page, self.draws_in_boxes = config.draws_whole_page, config.draws_in_boxes
        self.draws_figures = self.takes_pictures = bool(config.references)
        self.cast = self.pipeline.cast
        self._expected: list[Asked] = []
        self._drawn: list[tuple[Asked, Drawing]] = []

    def weight_files(self) -> list[Path]:
        config = self.pipeline.config
        vae = [] if config.vae == PIXELS else [fetch(config.vae, "the VAE, --vae", *MODEL_FILES)]
        return [*filter(None, [self.pipeline.file]), *fetch_t5(config.text_encoder), *vae]

    def expect(self, pages: Iterable[Asked]) -> None:
        self._expected = list(pages)

    def layout_for(self, panels: int, seed: int) -> Layout | None:
        return choose(self.pipeline.layouts, panels, seed) if self.draws_in_boxes else None

    def draw(self, scripts: Sequence[str], layout: Layout | None, seed: int, figures: Figures | None = None) -> Drawing:
        asked: Asked = (scripts, layout, seed, figures)
        if not self._drawn or self._drawn[0][0] != asked:
            coming = self._expected[self._expected.index(asked) :] if asked in self._expected else [asked]
            coming = coming[: PAGES_A_PASS.get(self.pipeline.encoders.device.type, 1)]
            pages, layouts, seeds, figures = zip(*coming, strict=True)
            drawings = self.pipeline.draw_pages(
                pages, seeds, layouts, steps=self.sample_steps, guidance=self.guidance, figures=figures
            )
            self._drawn = list(zip(coming, drawings, strict=True))
        return self._drawn.pop(0)[1]

    def redraw(self, drawing: Drawing, index: int, seed: int, steps: int, guidance: float) -> Drawing:
        return self.pipeline.redraw(drawing, index, seed=seed, steps=steps, guidance=guidance)

    def check_held_out(self, shards: Path | str, unseen_books: Sequence[str]) -> None:
        header = self.pipeline.header
        test = Order(shards, read_manifest(shards), "test", seed=0).outlines()  # Rows lack the pictures' digests.
        books = {page.book for page in test}
        held_out.check_held_out(header.trained_on(test), header.unlisted_shards, shards, books, unseen_books)

    def script_notes(self, scripts: Sequence[str]) -> list[str]:
        return self.pipeline.encoders.notes(scripts, "script")
