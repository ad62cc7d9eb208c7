"""The files that a user types: a story, scripts and a layout."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import json5
from pydantic import BaseModel, BeforeValidator, Field, FiniteFloat, PositiveInt, StringConstraints, ValidationError

from manga109story.errors import UsageError, first_fault
from manga109story.shard_format import MAX_PANELS
from manga109story.storage import files
from manga109story.stories import layouts
from manga109story.stories.layouts import Fractions
from manga109story.stories.splitting import Scene, scene_of

LONGEST_TEXT = 200_000  # Characters: a novella, and some hundreds of pages.
LONGEST_LAYOUT = 20_000  # Characters. Eight boxes with comments take a few hundred.
FEWEST_PIXELS = 2  # A box that ends before this is in fractions, even if it leaves the page a little.
LEAST_REACH = 2 / 3  # Boxes in pixels that reach less far across a page were meant for a smaller one.
MOST_PLACED = 8  # Characters in one panel.
LEAST_INSIDE = 0.5  # Of a character's box, in its panel. A frame may well cut a figure.
CODE_FENCE = re.compile(r"^```\w* *$", re.MULTILINE)  # Around what was copied from a chat.


Edges = tuple[FiniteFloat, FiniteFloat, FiniteFloat, FiniteFloat]
Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=60)]
Places = dict[str, Fractions]  # The box of each character in a panel, by name.


class PanelEntry(BaseModel, extra="forbid"):
    box: Edges
    characters: Annotated[dict[Name, Edges], Field(max_length=MOST_PLACED)] | None = None
    """Their boxes on the page, in the same unit as the panel's."""


class LayoutFile(BaseModel):
    boxes: list[Annotated[PanelEntry, BeforeValidator(lambda x: x if isinstance(x, dict) else {"box": x})]]
    size: tuple[PositiveInt, PositiveInt] | None = None
    """The width and height of the page, for boxes in pixels."""


@dataclass(frozen=True)
class TypedLayout:
    path: Path | str
    content: LayoutFile

    @property
    def boxes(self) -> list[Edges]:
        return [panel.box for panel in self.content.boxes]

    @property
    def is_in_pixels(self) -> bool:
        return all(min(box[2:]) >= FEWEST_PIXELS for box in self.boxes)

    def page_size(self, drawn: tuple[int, int]) -> tuple[float, float]:
        """The page that the boxes are measured on: the file's, that of the model, or one with even margins."""
        if not self.is_in_pixels:
            return 1, 1
        if self.content.size:
            return self.content.size
        lefts, tops, rights, bottoms = zip(*self.boxes, strict=True)
        if LEAST_REACH <= max(max(rights) / drawn[0], max(bottoms) / drawn[1]) <= 1:
            return drawn
        return max(rights) + max(0, min(lefts)), max(bottoms) + max(0, min(tops))

    def fractions(self, drawn: tuple[int, int]) -> list[Fractions]:
        """The checked layout, for a model that draws pages of this size."""
        width, height = self.page_size(drawn)
        layout = [self._on_page(box, drawn) for box in self.boxes]
        name = f"{self.path}, as fractions of a {width:g}×{height:g} page," if self.is_in_pixels else self.path
        layouts.check(layout, len(layout), name)
        return layout

    def places(self, drawn: tuple[int, int]) -> list[Places | None]:
        """For each panel, the characters that the file puts in it. None where it leaves that to us."""
        found: list[Places | None] = []
        for number, (panel, bounds) in enumerate(zip(self.content.boxes, self.fractions(drawn), strict=True), 1):
            places = {}
            for name, edges in (panel.characters or {}).items():
                box = self._on_page(edges, drawn)
                left, top, right, bottom = *map(max, box[:2], bounds[:2]), *map(min, box[2:], bounds[2:])
                inside = max(0, right - left) * max(0, bottom - top)
                if inside <= LEAST_INSIDE * abs((box[2] - box[0]) * (box[3] - box[1])):
                    raise UsageError(
                        f"{self.path} puts {name} outside panel {number}. "
                        "Give [xmin, ymin, xmax, ymax] on the page, in the same unit as the panel's box."
                    )
                places[name] = left, top, right, bottom
            found.append(None if panel.characters is None else places)
        return found

    def _on_page(self, box: Edges, drawn: tuple[int, int]) -> Fractions:
        width, height = self.page_size(drawn)
        return box[0] / width, box[1] / height, box[2] / width, box[3] / height

    def notes(self, drawn: tuple[int, int]) -> list[str]:
        if not self.is_in_pixels or self.content.size:
            return []
        width, height = self.page_size(drawn)
        return [
            f"{self.path} was read as pixels of a {width:g}×{height:g} page. "
            'For another page, write {"size": [WIDTH, HEIGHT], "boxes": […]}.'
        ]


def read_text(path: Path | str, longest: int = LONGEST_TEXT) -> str:
    return CODE_FENCE.sub("", files.read_typed(path, longest)).replace("\N{NO-BREAK SPACE}", " ")


def read_scripts(path: Path | str) -> list[Scene]:
    scenes = [scene for scene in map(scene_of, read_text(path).splitlines()) if scene.script]
    if not scenes:
        raise UsageError(f"{path} is empty. Write one panel's script on each line.")
    return scenes


def read_layout(path: Path | str, panels: int | None) -> TypedLayout:
    """A list of boxes, or an object with `boxes` and `size`. It is JSON5, so comments and trailing commas may stay."""
    try:
        parsed: Any = json5.loads(read_text(path, LONGEST_LAYOUT), allow_duplicate_keys=False)
        content = LayoutFile.model_validate(parsed if isinstance(parsed, dict) else {"boxes": parsed})
    except (ValueError, RecursionError) as error:
        cause = first_fault(error) if isinstance(error, ValidationError) else str(error).replace("<string>:", "line ")
        raise UsageError(
            f"{path} is not a layout ({cause}). "
            "Write a JSON list of boxes, such as [[0.05, 0.05, 0.95, 0.5], [0.05, 0.55, 0.95, 0.95]]."
        ) from None
    if not 1 <= len(content.boxes) <= MAX_PANELS:
        raise UsageError(f"{path} has {len(content.boxes)} boxes. A page has 1 to {MAX_PANELS} panels.")
    if panels not in (None, len(content.boxes)):
        raise UsageError(f"{path} has {len(content.boxes)} box(es) for {panels} script(s). Give one for each panel.")
    return TypedLayout(path, content)
