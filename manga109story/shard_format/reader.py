"""Reading the pages of a folder of shards, for training and for scoring."""

import hashlib
import io
import shutil
import tarfile
import tempfile
import threading
import time
import weakref
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from http import HTTPStatus
from http.client import HTTPException, IncompleteRead
from pathlib import Path
from typing import IO, Any
from urllib.request import Request, urlopen

from PIL import Image
from pydantic import ValidationError
from webdataset.tariterators import group_by_keys

from manga109story.errors import Manga109StoryError, first_fault
from manga109story.schema import Page, Split
from manga109story.shard_format import TIMEOUT_SECONDS, Shard, Span, index, is_url, locate, read_manifest

RETRY_SECONDS = (0.5, 2.0)  # A run makes a request for each page, so some will fail.


class Tar:
    """A shard that is read a page at a time, from any thread. All that it gives is checked against the manifest."""

    def __init__(self, shards: Path | str, shard: Shard) -> None:
        self.source, self.shard = locate(shards, shard.file), shard
        self._copy: IO[bytes] | None = None  # Of a remote tar that could not be read in parts.
        self._lock = threading.Lock()

    def entries(self) -> list[index.Entry]:
        """Its index. A tar of format 1 has none, and is read through to make one."""
        if self.shard.index:
            with self._parsing():
                return index.ENTRIES.validate_json(self._read(self.shard.index))
        with self._explained(), self._parsing(), self._whole() as file:
            self._check(hashlib.file_digest(file, "sha256").hexdigest() == self.shard.digest)  # type: ignore[call-overload]
            return index.scan(file)

    def sample(self, entry: index.Entry) -> dict[str, Any]:
        """A WebDataset sample, as bytes by extension."""
        file = io.BytesIO(self._read(entry.span))
        with self._parsing():
            members = tarfile.TarFile(fileobj=file)  # WebDataset's iterator reads 10 kB at a time, which is slower.
            found = ({"fname": m.name, "data": index.content(file, m), "__url__": self.source} for m in members)
            return next(group_by_keys(found))

    def _read(self, span: Span) -> bytes:
        with self._explained():
            content = self._request(span) if is_url(self.source) and not self._copy else None
            if content is None:
                with self._whole() as file:
                    file.seek(span.start)
                    content = file.read(span.size)
        self._check(index.checksum(content) == span.checksum)
        return content

    def _request(self, span: Span) -> bytes | None:
        """None from a server that gives only whole files."""

        def once() -> bytes | None:
            wanted = {"Range": f"bytes={span.start}-{span.start + span.size - 1}"}
            with urlopen(Request(self.source, headers=wanted), timeout=TIMEOUT_SECONDS) as reply:
                if reply.status != HTTPStatus.PARTIAL_CONTENT:
                    return None
                content = reply.read(span.size)
            if len(content) < span.size and reply.length:
                raise IncompleteRead(content, reply.length)
            return content

        for seconds in RETRY_SECONDS:
            with suppress(OSError, HTTPException):
                return once()
            time.sleep(seconds)
        return once()

    @contextmanager
    def _whole(self) -> Iterator[IO[bytes]]:
        """The file itself, or a temporary copy on disk that lasts as long as this object."""
        if not is_url(self.source):
            with Path(self.source).open("rb") as file:
                yield file
            return
        with self._lock:
            if not self._copy:
                copy = tempfile.TemporaryFile()  # noqa: SIM115
                weakref.finalize(self, copy.close)
                with urlopen(self.source, timeout=TIMEOUT_SECONDS) as reply:
                    shutil.copyfileobj(reply, copy)
                self._copy = copy
            self._copy.seek(0)
            yield self._copy

    def _check(self, matches: bool) -> None:
        if not matches:
            raise Manga109StoryError(f"{self.source} is not the file that the manifest lists. Copy or write it again.")

    @contextmanager
    def _parsing(self) -> Iterator[None]:
        """For bytes that match the manifest, and so were written wrongly by another program."""
        try:
            yield
        except (ValueError, LookupError, StopIteration, tarfile.TarError) as error:
            cause = first_fault(error) if isinstance(error, ValidationError) else repr(error)
            raise Manga109StoryError(f"{self.source} is not a shard ({cause}). Write it with `shards`.") from None

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (OSError, HTTPException) as error:
            cause = f"{self.source} cannot be read ({error})"
            raise Manga109StoryError(f"{cause}. Restore it and run this again.") from None


def samples(shards: Path | str, shard: Shard) -> Iterator[dict[str, Any]]:
    """All of one tar's samples."""
    tar = Tar(shards, shard)
    return map(tar.sample, tar.entries())


def pages(shards: Path | str, split: Split) -> Iterator[tuple[Page, Image.Image]]:
    """Every page of a split with its image, which is decoded when it is first used."""
    for shard in read_manifest(shards).splits.get(split, []):
        for sample in samples(shards, shard):
            yield decoded(sample)


def decoded(sample: dict[str, Any]) -> tuple[Page, Image.Image]:
    return Page.model_validate_json(sample["json"]), Image.open(io.BytesIO(sample["jpg"]))


def scripts_of(page: Page | index.Outline) -> list[str]:
    return [panel.caption or "" for panel in page.panels]


def joined(scripts: Iterable[str]) -> str:
    """The prompt of a model that draws the page as one picture."""
    return " ".join(scripts)
