"""From scripts to a page (Figure 3): sample a canvas for each, decode them, and take their pixel-wise minimum."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Self

import torch
from accelerate import init_empty_weights
from PIL import Image, ImageChops
from torch import Tensor

from manga109story.errors import UsageError
from manga109story.geometry import Box, union
from manga109story.schema import Page
from manga109story.scoring.layout_metrics import inked, large_islands
from manga109story.shard_format import MAX_PANELS
from manga109story.shard_format.reader import joined
from manga109story.storage import files
from manga109story.stories.cast import read_cast
from manga109story.stories.generator import Drawing, Figure, Figures
from manga109story.stories.layouts import WHOLE_PAGE, Layout, check, choose, own_part, to_box, to_fractions
from manga109story.stories.splitting import evenly, split_story
from manga109story.stories.staging import completed
from reference_model import checkpoint, publishing
from reference_model.canvas import masks, to_canvases, to_image
from reference_model.conditions import Values
from reference_model.data import resized
from reference_model.encoders import Encoders
from reference_model.hub import fetch
from reference_model.model import Transformer
from reference_model.processes import default_device
from reference_model.runs import CAST, EXAMPLE, MODEL, Header, named, read_header
from reference_model.sampling import Request, draw_canvases


class MangaDiffusion:
    file: Path | None = None
    """The model file that it was loaded from."""

    def __init__(self, model: Transformer, header: Header, encoders: Encoders) -> None:
        self.model, self.header, self.encoders = model, header, encoders
        self.config, self.layouts = header.config, header.layouts
        self.captions, self.step = header.captions, header.step

    @cached_property
    def cast(self) -> list[Figure]:
        """The characters that it draws when it is given no figures: those of a cast.yaml beside its file.

        A run that never trained without pictures cannot do without, so it falls back on the example's.
        """
        paths = [self.file.with_name(CAST)] if self.file and self.config.references else []
        paths += [EXAMPLE / CAST] if self.config.references == 1 else []
        members = next((read_cast(path) for path in paths if path.exists()), [])
        return [Figure(each.name, WHOLE_PAGE, each.look, each.image()) for each in members]

    @property
    def training_books(self) -> list[str] | None:
        """The titles of the training books. None for a checkpoint of format 1, which did not record them."""
        return None if self.header.books is None else sorted(self.header.books)

    def trained_on(self, pages: Iterable[Page]) -> list[str]:
        """The books of these pages that the model was trained on, also under another title."""
        return self.header.trained_on(pages)

    @classmethod
    def from_pretrained(
        cls,
        run: Path | str,
        device: torch.device | str | None = None,
        *,
        vae: Path | str | None = None,
        text_encoder: Path | str | None = None,
    ) -> Self:
        """Load a run's folder or file, OWNER/NAME on the Hub, or `example`. Name the encoders if they have moved."""
        path = named(run)
        if not path.is_file() and path.suffix != ".safetensors":
            path = fetch(path, "the run", MODEL) / MODEL
        header, device = read_header(path), torch.device(device or default_device())
        header = header.model_copy(update={"config": header.config.changed(vae=vae, text_encoder=text_encoder)})
        with init_empty_weights():  # A billion random numbers would take longer than reading the file.
            model = Transformer(header.config)
        checkpoint.load_average(model, path, device)
        pipeline = cls(model.to(device), header, Encoders(header.config, device))
        pipeline.file = path
        return pipeline

    def save_pretrained(self, folder: Path | str) -> None:
        """Write the model and a card, with no local path or picture in them."""
        publishing.save(self.model, self.header, files.named(folder))

    def push_to_hub(self, repo_id: str, *, private: bool = True, token: str | None = None) -> str:
        """Upload what `save_pretrained` writes to OWNER/NAME. Returns its address."""
        return publishing.push(self.model, self.header, repo_id, private, token)

    def __call__(
        self,
        story: str,
        *,
        panels: int | None = None,
        ask: Callable[[str], str] | None = None,
        layout: Layout | None = None,
        seed: int = 0,
    ) -> Drawing:
        """Draw a story on one page. `ask` takes a prompt to an LLM; without it the story is split at sentences."""
        panels = len(layout) if panels is None and layout else panels
        self.check([""] * (1 if panels is None else panels), layout)  # Before the LLM is paid.
        scripts = [scene.script for scene in split_story(story, panels, ask)]
        scripts = [joined(part) for part in evenly(scripts, min(len(scripts), MAX_PANELS))]
        return self.draw(scripts, layout=layout, seed=seed)

    def draw(
        self,
        scripts: Sequence[str],
        *,
        layout: Layout | None = None,
        seed: int = 0,
        steps: int | None = None,
        guidance: float | None = None,
        figures: Figures | None = None,
        conditions: Values | None = None,
    ) -> Drawing:
        """Draw a panel for each script. `layout` gives their boxes in reading order, as fractions of the page.

        `figures` says who stands where in each panel, for a run that was trained with references.
        `conditions` gives a value for each panel, under the name of a condition that the run was trained with.
        """
        pages = self.draw_pages(
            [scripts], [seed], [layout], steps=steps, guidance=guidance, figures=[figures], conditions=[conditions]
        )
        return pages[0]

    def draw_pages(
        self,
        pages: Sequence[Sequence[str]],
        seeds: Sequence[int],
        layouts: Sequence[Layout | None] | None = None,
        *,
        steps: int | None = None,
        guidance: float | None = None,
        figures: Sequence[Figures | None] | None = None,
        conditions: Sequence[Values | None] | None = None,
    ) -> list[Drawing]:
        """Draw several pages in one pass, which keeps a GPU busier. The lists hold what `draw` takes, page by page."""
        config, nothing = self.config.changed(sample_steps=steps, guidance=guidance), [None] * len(pages)
        written, requests = [], []
        asked = zip(pages, seeds, layouts or nothing, figures or nothing, conditions or nothing, strict=True)
        for scripts, seed, layout, placed, values in asked:
            self.check(scripts, layout)
            written.append([joined(scripts)] if config.draws_whole_page else list(scripts))
            chosen = choose(self.layouts, len(scripts), seed) if layout is None and config.draws_in_boxes else layout
            requests.append(self._request(written[-1], values or {}, chosen, seed, placed))
        drawn = draw_canvases(self.model, config, self.encoders, requests, self.encoders.caption(""))
        return [_drawing(*each) for each in zip(drawn, written, requests, strict=True)]

    def redraw(
        self,
        drawing: Drawing,
        index: int,
        script: str | None = None,
        *,
        seed: int = 0,
        steps: int | None = None,
        guidance: float | None = None,
        conditions: Values | None = None,
    ) -> Drawing:
        """Draw panel `index` (from 0) again, beside the others. No pixel changes outside its box or inside theirs."""
        if not 0 <= index < len(drawing.scripts):
            raise UsageError(f"The page has {len(drawing.scripts)} panel(s), so panel {index + 1} cannot be redrawn.")
        scripts, size = list(drawing.scripts), drawing.page.size
        scripts[index] = scripts[index] if script is None else script
        self.check(scripts, None)
        layout = [to_fractions(box, size) for box in drawing.boxes]
        own = own_part(layout, index, size)
        if not own.getbbox():
            raise UsageError(f"Panel {index + 1} lies wholly under other panels. Draw the page again with a layout.")

        config = self.config.changed(sample_steps=steps, guidance=guidance)
        figures = drawing.figures
        if figures and script is not None and self.cast:  # The new script may name somebody else.
            figures = [*figures[:index], None, *figures[index + 1 :]]
        request = self._request(scripts, conditions or {}, layout, seed, figures)
        request = request._replace(redrawn=(index, resized(drawing.page, config)))
        ((canvas,),) = draw_canvases(self.model, config, self.encoders, [request], self.encoders.caption(""))
        # Only the new panel is pasted in, since decoding the others again would move their pixels.
        fresh = to_image(canvas).resize(size, Image.Resampling.LANCZOS)
        page = ImageChops.composite(fresh, drawing.page.convert("RGB"), own)
        panels = [to_image(each) for each in to_canvases(page, masks(layout, size))]
        return replace(drawing, page=page, panels=panels, scripts=scripts, figures=request.figures)

    def _request(
        self, scripts: Sequence[str], conditions: Values, layout: Layout | None, seed: int, figures: Figures | None
    ) -> Request:
        figures = figures if self.config.references else None
        if figures is not None and len(figures) != len(scripts):
            raise UsageError(f"There are {len(figures)} list(s) of figures. Give one for each script.")
        if layout and self.cast:
            figures = completed(figures, scripts, layout, self.config.size, self.cast)
        for name, values in conditions.items():
            if name not in self.config.conditions:
                raise UsageError(f"This run was not trained with --conditions {name}. Leave that condition out.")
            if len(values) != len(scripts):
                raise UsageError(f"The condition {name} has {len(values)} value(s). Give one for each script.")
        return Request([self.encoders.caption(script) for script in scripts], conditions, layout, seed, figures)

    def check(self, scripts: Sequence[str], layout: Layout | None) -> None:
        if isinstance(scripts, str) or not 1 <= len(scripts) <= MAX_PANELS:
            raise UsageError(f"A page needs a list of 1 to {MAX_PANELS} scripts, one for each panel.")
        if layout is not None and self.config.draws_whole_page:
            raise UsageError(f"The {self.config.preset} preset draws a page as one picture, so it takes no layout.")
        if layout is not None:
            check(layout, len(scripts))


def _drawing(canvases: Tensor, scripts: list[str], request: Request) -> Drawing:
    layout = request.layout
    page, panels = to_image(canvases.amin(0)), [to_image(canvas) for canvas in canvases]
    boxes = [to_box(box, page.size) for box in layout] if layout else [_ink_box(panel) for panel in panels]
    return Drawing(page, panels, boxes, scripts, request.figures)


def _ink_box(canvas: Image.Image) -> Box:
    """Where a canvas was drawn on; all of it if it is blank."""
    return union(large_islands(inked(canvas)) or [(0, 0, *canvas.size)])
