"""The JSON record of a generated page, and what `generate` and `redraw` return."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, PlainSerializer

from manga109story.geometry import Box
from manga109story.storage import files
from manga109story.stories.cast import Member
from manga109story.stories.layouts import Layout, to_fractions

FORMAT = 2


class FigureRecord(BaseModel):
    name: str
    box: Box
    fixed: bool = False
    """A layout file put it there."""


class PanelRecord(BaseModel):
    script: str
    box: Box
    dialogue: list[str]
    seed: int
    bubbles: list[Box] = []
    speakers: list[str | None] = []
    """Who says each speech."""
    figures: list[FigureRecord] | None = None
    """None where the model was not told who is there."""


class PageRecord(BaseModel):
    """Boxes are in the pixels of the picture."""

    format: int = FORMAT
    preset: str
    step: int
    captions: str
    sample_steps: int
    guidance: float
    story: str | None
    """All of it, in the first page's record."""
    split_by: str | None
    size: tuple[int, int]
    lettered: bool
    """Whether a clean page lies beside it."""
    font: Annotated[Path, PlainSerializer(files.as_text)] | None
    panels: list[PanelRecord]
    files: list[str]
    """The names written with this record. Only these may be replaced unasked."""
    first: str | None = None
    """The name of its story's first page, whose record lists the files of them all."""
    framed: bool = False
    """Whether frames were drawn over the edges of its enlarged panels."""
    lora: str | None = None
    """The name of a diffusers model's LoRA file, without its folder."""
    style: str | None = None
    """What stood before each of a diffusers model's prompts."""
    cast: list[Member] = []

    @property
    def layout(self) -> Layout:
        return [to_fractions(panel.box, self.size) for panel in self.panels]


@dataclass(frozen=True)
class Generated:
    pages: dict[Path, PageRecord]
    notes: list[str]

    @property
    def failures(self) -> list[str]:
        return [
            f"{page}, panel {number}: the dialogue does not fit at a readable size, and was not lettered. Shorten it."
            for page, record in self.pages.items()
            for number, panel in enumerate(record.panels, 1)
            if len(panel.bubbles) < len(panel.dialogue)
        ]

    def __str__(self) -> str:
        wrote = [f"Wrote {page}: {len(r.panels)} panel(s), preset {r.preset}." for page, r in self.pages.items()]
        return "\n".join(wrote + self.notes + self.failures)
