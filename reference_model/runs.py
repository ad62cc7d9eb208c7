"""What a run records about itself, and on which terms it may be resumed."""

import json
from collections.abc import Iterable
from pathlib import Path, PureWindowsPath
from typing import Any, NamedTuple

from pydantic import ValidationError
from safetensors import SafetensorError, safe_open

from manga109story.errors import Manga109StoryError, UsageError, check_format
from manga109story.schema import Page, Record
from manga109story.shard_format import OtherShards, ShardManifest, read_manifest
from manga109story.shard_format.index import Outline
from manga109story.storage import files
from manga109story.stories.layouts import Fractions
from reference_model.config import AS_WRITTEN, MAY_CHANGE, Config, differences

FORMAT = 2  # Format 1 lacks `books`, `unlisted`, and the config's newer settings.
MODEL = "model.safetensors"  # The averaged weights: all that drawing needs.
TRAINING = "training.safetensors"  # Those, the raw weights and the optimiser: all that resuming needs.
EXAMPLE = Path(__file__).with_name("example")  # The run that comes with the package.
CAST = "cast.yaml"  # If a run has one beside its model, that is the cast when a user gives none.
HEADER = "mangadiffusion"
SIGN_DIGITS = 16  # Enough to tell millions of pages apart.
LOCAL = "(a local folder)"


class Options(NamedTuple):
    """The flags of `train` that change nothing but rounding, and that a run does not record."""

    save_every: int
    keep: int
    accumulate: int
    recompute: bool
    compile: bool | None
    gpu_memory: float | None
    log_with: tuple[str, ...]


class Captions(Record):
    """Which data a model was trained on."""

    name: str
    """The caption set."""
    captioners: list[str]
    digest: str
    """Of the shards' images, boxes and captions."""


class Header(Record):
    """Stored as JSON in the metadata of both files."""

    format: int = FORMAT
    step: int = 0
    config: Config
    captions: Captions
    layouts: list[list[Fractions]]
    """Of training pages."""
    books: dict[str, list[str]] | None = None
    """For each training book's title, the `signs` of the pages that it has given so far."""
    unlisted: str | None = None
    """If the weights come from a run that did not record its books, the digest of that run's shards."""

    @property
    def unlisted_shards(self) -> str | None:
        """The digest of shards that the weights were trained on, if `books` does not list their books."""
        return self.captions.digest if self.books is None else self.unlisted

    def trained_on(self, pages: Iterable[Page | Outline]) -> list[str]:
        """The books of these pages that are training books. A page's signs find a book that was renamed."""
        books = self.books or {}
        known = set().union(*books.values())
        return sorted({page.book for page in pages if page.book in books or signs(page) & known})

    def without_paths(self) -> "Header":
        """A copy that may leave this machine."""
        config = {name: _unless_path(getattr(self.config, name)) for name in ("vae", "text_encoder", "init")}
        captions = {"captioners": [_unless_path(name) for name in self.captions.captioners]}
        parts = {"config": self.config.model_copy(update=config), "captions": self.captions.model_copy(update=captions)}
        return self.model_copy(update=parts)


def _unless_path(name: str) -> str:
    return LOCAL if PureWindowsPath(name).anchor or name.startswith(("~", ".")) else name  # It knows both kinds.


def signs(page: Page | Outline) -> set[str]:
    """What a page is known by under any title."""
    picture = page.picture if isinstance(page, Outline) else ""
    return {each[:SIGN_DIGITS] for each in (page.fingerprint, picture) if each}


def named(run: Path | str) -> Path:
    """`example` is the packaged run, unless the user has a run of that name."""
    path = files.named(run)
    return EXAMPLE if str(run) == EXAMPLE.name and not (path / MODEL).exists() else path


def read_header(path: Path) -> Header:
    if not path.is_file():
        raise Manga109StoryError(f"{path} does not exist. Name the --run folder of `mangadiffusion train`.")
    try:
        with safe_open(path, "numpy") as file:
            fields = json.loads(file.metadata()[HEADER])
        check_format(path, "checkpoint", fields["format"], FORMAT)
        return Header.model_validate(fields | {"format": FORMAT, "config": AS_WRITTEN | fields["config"]})
    except (SafetensorError, ValidationError, ValueError, KeyError, TypeError):
        raise Manga109StoryError(f"{path} is damaged, or is not a checkpoint of this model. Copy it again.") from None


def captions_of(manifest: ShardManifest) -> Captions:
    return Captions(name=manifest.captions, captioners=manifest.captioners, digest=manifest.digest)


def settings_of(run: Path) -> dict[str, Any] | None:
    return read_header(run / TRAINING).config.model_dump() if (run / TRAINING).exists() else None


def first_manifest(run: Path, shards: Path | str) -> ShardManifest | None:
    """The manifest that a run began on, if `shards` still holds it. The shards may have been written again since."""
    try:
        return read_manifest(shards, read_header(run / TRAINING).captions.digest) if (run / TRAINING).exists() else None
    except OtherShards:
        return None


def resumed_header(run: Path, config: Config, manifest: ShardManifest) -> Header | None:
    """The header to go on from, or None for a new run. Another recipe or other data is refused."""
    if not (run / TRAINING).exists():
        if (run / MODEL).exists():
            raise UsageError(f"{run} has a model but no {TRAINING} to resume from. Name a new --run.")
        return None
    stored = read_header(run / TRAINING)
    if changed := differences(_recipe(stored.config, stored.captions), _recipe(config, captions_of(manifest))):
        raise UsageError(f"{run} was trained with {changed}. Repeat its command to resume, or name a new --run.")
    return stored.model_copy(update={"config": config})


def _recipe(config: Config, captions: Captions) -> dict[str, Any]:
    return config.model_dump(exclude=set(MAY_CHANGE)) | {"captions": captions.name, "data": captions.digest}
