"""Any diffusers text-to-image model as a `Generator`. It paints each panel alone, and we put them on the page."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from PIL import Image

from manga109story.errors import Manga109StoryError, UsageError
from manga109story.geometry import area
from manga109story.language.romanising import is_foreign
from manga109story.storage import files
from manga109story.stories import layouts
from manga109story.stories.generator import Drawing, Figures, Generator, part_seed
from manga109story.stories.layouts import Layout, on_white, own_part, to_box, to_fractions
from manga109story.stories.lora import lora_file, trigger_phrase
from manga109story.stories.panel_prompt import AVOIDED, STYLE, prompt_parts, shortened, without_speech
from manga109story.stories.scaling import framed

INDEX = "model_index.json"
PAGE_SIZE = (1152, 1536)  # A wide panel then has about the pixels that today's models draw.
MOST_REFERENCES = 4  # FLUX.2 klein takes no more.


def pipeline_index(name: Path | str) -> Path | None:
    """The model_index.json of a folder or of OWNER/NAME on the Hub. None if the name holds no diffusers pipeline."""
    path = files.named(name)
    # A mistyped path is no reason to call the Hub.
    if path.exists() or path.is_absolute() or len(path.parts) != 2 or path.parent.is_dir():
        return path / INDEX if (path / INDEX).is_file() else None
    from huggingface_hub import hf_hub_download
    from huggingface_hub.errors import GatedRepoError, HfHubHTTPError

    try:
        return Path(hf_hub_download(path.as_posix(), INDEX))
    except GatedRepoError:
        raise Manga109StoryError(
            f"{name} is gated. Request access at https://huggingface.co/{name}, then log in with `hf auth login`."
        ) from None
    except (OSError, ValueError, HfHubHTTPError):
        return None


class DiffusersGenerator(Generator):
    size, takes_looks = PAGE_SIZE, True

    def __init__(
        self,
        name: Path | str,
        steps: int | None = None,
        guidance: float | None = None,
        lora: Path | str | None = None,
        style: str | None = None,
        whole_page: bool = False,
    ) -> None:
        """`style` goes before each prompt. With `whole_page` it draws one picture from the scripts, as in Table 1."""
        index, path = pipeline_index(name), files.named(name)
        if index is None:
            raise Manga109StoryError(f"{name} has no {INDEX}. Name a diffusers pipeline's folder, or OWNER/NAME.")
        if (steps is not None and steps < 1) or (guidance is not None and not 0 <= guidance < float("inf")):
            raise UsageError("Give --steps of at least 1, and a --guidance of at least 0.")
        weights = lora_file(lora) if lora else None
        # A LoRA has its own style, and the export's captions name none.
        usual_style = trigger_phrase(weights) if weights else "" if whole_page else STYLE
        self.style: str = usual_style if style is None else style
        from manga109story.stories.text_to_image import TextToImage

        source = str(path.resolve()) if path.is_dir() else path.as_posix()
        self.model = TextToImage(source, index, weights)
        self._weight_files: list[Path | str] = [source, weights] if weights else [source]
        if guidance is not None and not self.model.guidance_option:
            raise UsageError(f"{name} takes no --guidance. Leave it out.")
        self.preset = files.as_text(path.resolve().name)
        self.lora = files.as_text(weights.name) if weights else None
        self.trained_on = {
            "name": self.lora or "none",
            "digest": files.sha256(weights) if weights else None,
            "style": self.style,
            "whole_page": whole_page,
        }
        self.sample_steps = steps or self.model.steps
        self.guidance = self.model.guidance if guidance is None else guidance
        self.draws_whole_page, self.draws_in_boxes = whole_page, not whole_page
        self.takes_pictures = self.model.takes_references
        self._shortened = 0
        self._unseen: dict[str, None] = {}  # The characters whose pictures it was not shown.

    def weight_files(self) -> list[Path | str]:
        return self._weight_files

    def draw(self, scripts: Sequence[str], layout: Layout | None, seed: int, figures: Figures | None = None) -> Drawing:
        if self.draws_whole_page:
            if layout:
                self.check(layout)
            prompt = self._prompt([part for part in (self.style, *scripts) if part])
            page = self.model.paint(prompt, self.size, seed, self.sample_steps, self.guidance)
            return Drawing(page, [page], [(0, 0, *self.size)], [" ".join(scripts)])
        boxes = [to_box(box, self.size) for box in layout or layouts.choose([], len(scripts), seed)]
        drawing = Drawing(Image.new("RGB", self.size, "white"), [], boxes, list(scripts), figures)
        panels = [self._canvas(drawing, index, seed, self.sample_steps, self.guidance) for index in range(len(boxes))]
        for canvas, box in sorted(zip(panels, boxes, strict=True), key=lambda each: -area(each[1])):  # Insets last.
            drawing.page.paste(canvas.crop(box), box)
        return replace(drawing, panels=panels)

    def redraw(self, drawing: Drawing, index: int, seed: int, steps: int, guidance: float) -> Drawing:
        own = own_part([to_fractions(box, self.size) for box in drawing.boxes], index, self.size)
        page = Image.composite(self._canvas(drawing, index, seed, steps, guidance), drawing.page, own)
        return replace(drawing, page=page, panels=[on_white(page, box) for box in drawing.boxes])

    def _canvas(self, drawing: Drawing, index: int, seed: int, steps: int, guidance: float) -> Image.Image:
        """One framed panel on a white page."""
        box = drawing.boxes[index]
        figures = (drawing.figures[index] if drawing.figures else None) or []
        pictured = [figure for figure in figures if figure.picture]
        shown = pictured[: MOST_REFERENCES if self.model.takes_references else 0]
        self._unseen |= dict.fromkeys(figure.name for figure in pictured[len(shown) :])
        parts = prompt_parts(self.style, drawing.scripts[index], to_fractions(box, self.size), figures, shown)
        size, own_seed = (box[2] - box[0], box[3] - box[1]), part_seed(seed, index)
        pictures = [figure.picture for figure in shown if figure.picture]
        art = self.model.paint(self._prompt(parts), size, own_seed, steps, guidance, AVOIDED, pictures)
        canvas = Image.new("RGB", self.size, "white")
        canvas.paste(framed(art, self.size[1]), box)
        return canvas

    def _prompt(self, parts: Sequence[str]) -> str:
        if self.model.reads_whole(prompt := " ".join(parts)):
            return prompt
        self._shortened += 1
        return shortened(parts, self.model.reads_whole)

    def script_notes(self, scripts: Sequence[str]) -> list[str]:
        """These cover everything that it has drawn."""
        name, notes = self.preset, []
        if self._shortened:
            notes.append(f"{self._shortened} prompt(s) were too long for {name}, so their longest parts were cut.")
        foreign = sum(any(map(is_foreign, without_speech(script))) for script in scripts)
        if foreign and self.model.reads_only_english:
            notes.append(f"{name} reads English, and {foreign} script(s) are not. An LLM (--model) can retell them.")
        if self._unseen:
            takes = f"{MOST_REFERENCES} pictures for a panel" if self.model.takes_references else "no pictures"
            notes.append(f"{name} takes {takes}, so it got only the look of {', '.join(self._unseen)}.")
        if self.model.blacked_out:
            notes.append(f"The safety checker of {name} blacked out {self.model.blacked_out} picture(s).")
        return notes
