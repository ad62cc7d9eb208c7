"""From scripts to a page (Figure 3): sample a canvas for each, decode them, and take their pixel-wise minimum."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import torch
from accelerate import init_empty_weights
from PIL import Image, ImageChops
from torch import Tensor

from manga109story.errors import UsageError
from manga109story.geometry import Box, union
from manga109story.scoring.layout_metrics import inked, large_islands
from manga109story.shard_format import MAX_PANELS
from manga109story.storage import files
from manga109story.stories import layouts
from manga109story.stories.layouts import WHOLE_PAGE, Layout, to_box, to_fractions
from manga109story.stories.splitting import evenly, split_story
from reference_model import checkpoint
from reference_model.batches import seeded
from reference_model.canvas import WHITE, coarser, masks, own_part, to_canvases, to_image
from reference_model.config import Config
from reference_model.data import joined, resized
from reference_model.diffusion import sample
from reference_model.encoders import Encoders
from reference_model.hub import fetch
from reference_model.model import Panels, Transformer


@dataclass(frozen=True)
class Drawing:
    """A page, and for each script its panel. `pixart` draws one picture, so it has one panel and one joined script."""

    page: Image.Image
    panels: list[Image.Image]
    """Page-sized canvases."""
    boxes: list[Box]
    """In the page's pixels: the layout if there was one, and otherwise where each canvas has ink."""
    scripts: list[str]


class MangaDiffusion:
    def __init__(self, model: Transformer, header: checkpoint.Header, encoders: Encoders) -> None:
        self.model, self.encoders = model, encoders
        self.config, self.layouts = header.config, header.layouts
        self.captions, self.step = header.captions, header.step

    @classmethod
    def from_pretrained(
        cls,
        run: Path | str,
        device: torch.device | str | None = None,
        *,
        vae: str | None = None,
        text_encoder: str | None = None,
    ) -> Self:
        """Load a run's folder or model file, or OWNER/NAME on the Hub. Name the encoders only if they have moved."""
        path = files.named(run)
        if not path.is_file() and path.suffix != ".safetensors":
            path = fetch(run, "the run", checkpoint.MODEL) / checkpoint.MODEL
        header, device = checkpoint.read_header(path), torch.device(device or default_device())
        header = header.model_copy(update={"config": header.config.changed(vae=vae, text_encoder=text_encoder)})
        with init_empty_weights():  # A billion random numbers would take longer than reading the file.
            model = Transformer(header.config)
        checkpoint.load_average(model, path, device)
        return cls(model.to(device), header, Encoders(header.config, device))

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
    ) -> Drawing:
        """Draw a panel for each script. `layout` gives their boxes in reading order, as fractions of the page."""
        config = self.config.changed(sample_steps=steps, guidance=guidance)
        self.check(scripts, layout)
        scripts = [joined(scripts)] if config.tokens == "page" else list(scripts)
        if layout is None and config.tokens == "box":
            layout = layouts.choose(self.layouts, len(scripts), seed)
        canvases = self.canvases(self._captions(scripts), self.encoders.caption(""), layout, seed, config)
        panels = [to_image(canvas) for canvas in canvases]
        boxes = [to_box(box, config.size) for box in layout] if layout else [_ink_box(panel) for panel in panels]
        return Drawing(to_image(canvases.amin(0)), panels, boxes, scripts)

    def redraw(
        self,
        drawing: Drawing,
        index: int,
        script: str | None = None,
        *,
        seed: int = 0,
        steps: int | None = None,
        guidance: float | None = None,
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
        kept = (index, resized(drawing.page, config))
        canvas = self.canvases(self._captions(scripts), self.encoders.caption(""), layout, seed, config, kept)[0]
        # Only the new panel is pasted in, since decoding the others again would move their pixels.
        fresh = to_image(canvas).resize(size, Image.Resampling.LANCZOS)
        page = ImageChops.composite(fresh, drawing.page.convert("RGB"), own)
        panels = [to_image(each) for each in to_canvases(page, masks(layout, size))]
        return replace(drawing, page=page, panels=panels, scripts=scripts)

    def canvases(
        self,
        captions: list[Tensor],
        blank: Tensor,
        layout: Layout | None,
        seed: int,
        config: Config,
        kept: tuple[int, Image.Image] | None = None,
    ) -> Tensor:
        """Each caption's canvas in pixels, white outside its box. With `kept`, an index and a page, only that one."""
        device = self.encoders.device
        inside = masks(layout or [WHOLE_PAGE] * len(captions), config.size)
        cells = coarser(inside, config.cell).to(device)
        held, wanted = None, slice(None)
        if kept:
            wanted = slice(kept[0], kept[0] + 1)
            others = torch.arange(len(cells), device=device)[:, None, None, None] != kept[0]
            held = (~cells | others, self.encoders.encode(to_canvases(kept[1], inside))[0].to(device))
        elif layout:
            held = (~cells, self.encoders.white.to(device))
        panels = Panels([len(captions)], [each.to(device) for each in captions], cells, torch.ones_like(cells))
        noise = torch.randn(len(captions), *config.shape, generator=seeded(seed)).to(device)
        latents = sample(self.model, config, panels, blank.to(device), noise, held)
        return torch.where(inside[wanted], self.encoders.decode(latents[wanted]), WHITE)

    def _captions(self, scripts: Sequence[str]) -> list[Tensor]:
        return [self.encoders.caption(script) for script in scripts]

    def check(self, scripts: Sequence[str], layout: Layout | None) -> None:
        if isinstance(scripts, str) or not 1 <= len(scripts) <= MAX_PANELS:
            raise UsageError(f"A page needs a list of 1 to {MAX_PANELS} scripts, one for each panel.")
        if layout is not None and self.config.tokens == "page":
            raise UsageError(f"The {self.config.preset} preset draws a page as one picture, so it takes no layout.")
        if layout is not None:
            layouts.check(layout, len(scripts))


def default_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def _ink_box(canvas: Image.Image) -> Box:
    """Where a canvas was drawn on; all of it if it is blank."""
    return union(large_islands(inked(canvas)) or [(0, 0, *canvas.size)])
