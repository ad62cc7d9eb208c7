"""Reading the pages of a folder of shards, for training and for scoring."""

import hashlib
import io
import tarfile
from collections.abc import Iterable, Iterator
from http.client import HTTPException
from pathlib import Path
from typing import Any
from urllib.request import urlopen

from PIL import Image
from webdataset.tariterators import group_by_keys

from manga109story.errors import Manga109StoryError
from manga109story.schema import Page, Split
from manga109story.shard_format import TIMEOUT_SECONDS, Shard, is_url, locate, read_manifest


def samples(shards: Path | str, shard: Shard) -> Iterator[dict[str, Any]]:
    """One tar's WebDataset samples, as bytes by extension. The tar is first checked against the manifest."""
    source = locate(shards, shard.file)
    try:
        with _opened(source) as file:
            if hashlib.file_digest(file, "sha256").hexdigest() != shard.digest:
                raise Manga109StoryError(f"{source} is not the file that the manifest lists. Copy or write it again.")
            file.seek(0)
            tar = tarfile.TarFile(fileobj=file)  # webdataset's own reader copies 10 kB at a time.
            members = ((each.name, tar.extractfile(each)) for each in tar)
            yield from group_by_keys({"fname": name, "data": m.read(), "__url__": source} for name, m in members if m)
    except (OSError, HTTPException) as error:
        raise Manga109StoryError(f"{source} cannot be read ({error}). Restore it and run this again.") from None


def _opened(source: str) -> io.BytesIO | io.BufferedReader:
    if not is_url(source):
        return Path(source).open("rb")
    with urlopen(source, timeout=TIMEOUT_SECONDS) as reply:
        return io.BytesIO(reply.read())


def pages(shards: Path | str, split: Split) -> Iterator[tuple[Page, Image.Image]]:
    """Every page of a split with its image, which is decoded when it is first used."""
    for shard in read_manifest(shards).splits.get(split, []):
        for sample in samples(shards, shard):
            yield decoded(sample)


def decoded(sample: dict[str, Any]) -> tuple[Page, Image.Image]:
    return Page.model_validate_json(sample["json"]), Image.open(io.BytesIO(sample["jpg"]))


def scripts_of(page: Page) -> list[str]:
    return [panel.caption or "" for panel in page.panels]


def joined(scripts: Iterable[str]) -> str:
    """The prompt of a model that draws the page as one picture."""
    return " ".join(scripts)
