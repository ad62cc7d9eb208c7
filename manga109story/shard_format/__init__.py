"""What a folder of WebDataset shards holds. The toolkit writes it and the model reads it. See docs/shards.md."""

from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.request import urlopen

from pydantic import Field, ValidationError

from manga109story.errors import Manga109StoryError, UsageError, check_format, first_fault
from manga109story.schema import Keyed, Listed, Record, Split, Versioned
from manga109story.storage import files

FORMAT = 2
MANIFEST = "manifest.json"
MAX_PANELS = 8  # The paper's K.
MAX_MANIFEST_BYTES = 16 << 20  # That of all of Manga109 takes about 50 kB.
MAX_SPAN_BYTES = 512 << 20  # Of one page or index. A page with its encoding takes 3 MB.
TIMEOUT_SECONDS = 60


class OtherShards(Manga109StoryError):
    """A folder of shards does not hold the version that was asked for."""


class Span(Record):
    """Some bytes of a tar, which can be read and checked without the rest."""

    start: int = Field(ge=0, lt=1 << 53)
    size: int = Field(gt=0, le=MAX_SPAN_BYTES)
    checksum: str
    """Their XXH3-128."""


class Shard(Record):
    """One tar. A sample in it is `<page id>.jpg` and `<page id>.json`, which is a `schema.Page`."""

    file: str = Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_.-]{0,127}\.tar$")
    """A plain name beside the manifest, so that a manifest cannot point at another folder, host or command."""
    pages: int = Field(ge=0)
    digest: str
    """The SHA-256 of the tar."""
    index: Span | None = None
    """Where the tar lists its pages. Format 1 has no index."""


class ShardManifest(Record):
    format: int = FORMAT
    captions: str
    """The caption set's name."""
    captioners: Listed[str] = []
    """The models that wrote the captions."""
    digest: str
    """The identity of all the content: images, boxes, captions and their order."""
    splits: Keyed[Split, Listed[Shard]]
    train_books: Listed[str] = []
    """The books with a page in `train`. Format 1 did not record them."""
    validation_books: Listed[str] = []
    test_books: Listed[str] = []
    test_pages: Listed[str] = []
    """The ids of the test pages. The build fixes them, whatever the captioner."""
    uncaptioned_test_pages: Listed[str] = []
    """Those of `test_pages` that the caption set does not cover, and which are therefore in no shard."""
    left_out: Keyed[str, int] = {}
    """How many pages were left out, by reason."""
    encoding: dict[str, Any] | None = None
    """The encoders whose outputs `mangadiffusion encode` cached; null in the toolkit's own shards."""
    encoding_notes: Listed[str] = []
    """What the text encoder did not read as it was written."""

    def pages(self, split: Split) -> int:
        return sum(shard.pages for shard in self.splits.get(split, []))


def is_url(location: Path | str) -> bool:
    return str(location).startswith(("http://", "https://"))


def locate(location: Path | str, file: str) -> str:
    """The URL or absolute path of a file in a shard folder.

    Other schemes are refused, because webdataset would run `pipe:` as a shell command.
    """
    text = str(location)
    if is_url(text):
        return f"{text.rstrip('/')}/{file}"
    if text.startswith("pipe:") or "://" in text:
        raise UsageError(f"Shards cannot be read from {text!r}. Name a folder or an http(s) URL.")
    return str(files.named(text).absolute() / file)


def kept_name(digest: str) -> str:
    """The file beside `MANIFEST` that keeps a manifest after a later one has replaced it."""
    return f"manifest-{files.slug(digest)}.json"


def read_manifest(location: Path | str, digest: str | None = None) -> ShardManifest:
    """The manifest of the shards in a folder or at an http(s) URL: the current one, or the one with this digest."""
    current = _read(locate(location, MANIFEST))
    if digest in (None, current.digest):
        return current
    source = locate(location, kept_name(str(digest)))
    with suppress(Manga109StoryError):
        if (earlier := _read(source)).digest == digest:
            return earlier
    raise OtherShards(f"{location} holds other shards than those of digest {digest}: {source} does not give them.")


def _read(source: str) -> ShardManifest:
    again = "Write the shards with `manga109story shards`."
    try:
        with urlopen(source, timeout=TIMEOUT_SECONDS) if is_url(source) else Path(source).open("rb") as file:
            content = file.read(MAX_MANIFEST_BYTES + 1)
    except (OSError, ValueError) as error:
        raise Manga109StoryError(f"{source} cannot be read ({error}). {again}") from None
    if len(content) > MAX_MANIFEST_BYTES:
        raise Manga109StoryError(f"{source} is over {MAX_MANIFEST_BYTES >> 20} MB, so it is no manifest. {again}")
    try:
        found = Versioned.model_validate_json(content).format
        check_format(source, "shard", found, FORMAT)
        return ShardManifest.model_validate_json(content)
    except ValidationError as error:
        raise Manga109StoryError(f"{source} is not a shard manifest ({first_fault(error)}). {again}") from None
