"""What an evaluation is to do: its pages, their inputs and where the results go."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from PIL import Image

from manga109story.geometry import Box
from manga109story.schema import Page, Panel
from manga109story.scoring import SCORED_SIZE, Given
from manga109story.scoring.inputs import PageInputs, inputs_of, listed_test_pages
from manga109story.scoring.report import Inputs, claim_folder
from manga109story.shard_format import ShardManifest, read_manifest, reader
from manga109story.shard_format.index import Outline
from manga109story.shard_format.stream import Listed
from manga109story.storage import files
from manga109story.stories.lora import USUAL_NAMES, lora_file
from manga109story.stories.references import References

Pages = list[tuple[Page, Image.Image]]


@dataclass(frozen=True)
class Job:
    source: str
    """The run or the folder of pictures that is scored, with its LoRA or `whole-page`."""
    name: str
    """Of the system, in tables."""
    folder: Path
    manifest: ShardManifest
    given: Given
    inputs: dict[str, PageInputs]
    """By the page's id."""
    test: Pages
    """Those within the limit."""
    books: dict[str, list[Listed]]
    """All the test pages of those pages' books, which show the cast."""
    training: Pages
    """As many as the test pages, because a Fréchet distance's bias depends on their number."""

    @property
    def ids(self) -> list[str]:
        return list(self.inputs)

    def record(self) -> Inputs:
        """Digests that are the same on every machine, and in shards of any size. Decoded pixels would not be."""
        outlines = sorted((each.entry.page for pages in self.books.values() for each in pages), key=lambda it: it.id)
        boxes = {page.id: [(panel.box, _characters(panel)) for panel in page.panels] for page, _ in self.test}
        return Inputs(
            given=self.given,
            scripts=files.digest({name: each.scripts for name, each in self.inputs.items()}),
            annotations=files.digest(boxes, [_bodies(page) for page in outlines]),
            looks=files.digest({name: each.figure_records(lambda _: "") for name, each in self.inputs.items()}),
            pictures=files.digest([(page.id, page.picture) for page in outlines]),
        )


def plan(
    shards: Path | str,
    source: Path | str,
    out: Path | str | None = None,
    limit: int | None = None,
    given: Given = "all",
    lora: Path | str | None = None,
    whole_page: bool = False,
) -> Job:
    """Read the pages to score. Raises if there are none, or if the results would replace what they must not.

    A `lora` or `whole_page` makes another system of the same `source`, which gets a folder of its own.
    """
    manifest = read_manifest(shards)
    listed = listed_test_pages(shards, manifest)
    parts = [_source(source), *([_lora_source(lora)] if lora else []), *([Path("whole-page")] if whole_page else [])]
    name, where = "-".join(part.name for part in parts), " + ".join(map(files.as_text, parts))
    folder = files.named(out or Path("evaluation", name if given == "all" else f"{name}-{given}"))
    claim_folder(folder, where, len(listed[:limit]))
    test, references = _resized(reader.decoded(each.sample()) for each in listed[:limit]), References(listed)
    inputs = {page.id: inputs_of(page, given, references) for page, _ in test}
    books = {
        book: [each for each in listed if each.entry.page.book == book] for book in {page.book for page, _ in test}
    }
    training = _resized(islice(reader.pages(shards, "train"), len(test)))
    return Job(where, name, folder, manifest, given, inputs, test, books, training)


def _source(name: Path | str) -> Path:
    """One spelling for a system: its folder or published file, or its name on the Hub."""
    path = files.named(name)
    path = path.parent if path.name == "model.safetensors" else path
    return path.resolve() if path.exists() else path


def _lora_source(name: Path | str) -> Path:
    """Trainers give every LoRA's file the same name, so such a one goes by its folder."""
    file = lora_file(name).absolute()
    return file.parent.resolve() if file.name in USUAL_NAMES else file.parent.resolve() / file.stem


def _resized(pages: Iterable[tuple[Page, Image.Image]]) -> Pages:
    return [(page, image.convert("RGB").resize(SCORED_SIZE, Image.Resampling.BICUBIC)) for page, image in pages]


def _characters(panel: Panel) -> list[tuple[str, Box]]:
    return [(each.id, each.bounds) for each in panel.characters or []]


def _bodies(page: Outline) -> list[tuple[str, Box | None]]:
    return [(each.id, each.box) for panel in page.panels for each in panel.characters or []]
