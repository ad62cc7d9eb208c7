"""The folder that holds everything built, and the manifest of its latest build. See docs/formats.md."""

import json
import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Self, TypeVar

import tyro
from pydantic import BaseModel, ValidationError

from manga109story.errors import Manga109StoryError, check_format, first_fault
from manga109story.schema import Page, Record, Split, Versioned
from manga109story.storage import files, locks

FORMAT = 2  # It reads format 1 as it is.
MARKER = "workspace.json"
EXPORTED = ".manga109story-export"  # Marks a folder that `export` wrote, which is neither a link nor a book.
BACKED_UP = (".gitignore", "captions", "cast", "corrections", "known-pages.jsonl", "choices.json")
MANIFEST = "build.json"
LOCK = "workspace.lock"
DEFAULT_NAME = "manga109story-data"
LINK = Path("manga109story", ".huggingface.yaml")  # What `load_dataset("manga109story")` reads in the current folder.
LINK_HEADER = "# Written by manga109story for the workspace "

WorkspaceOption = Annotated[
    Path | str | None,
    tyro.conf.arg(help="The workspace, if not $MANGA109STORY_WORKSPACE or else the nearest manga109story-data."),
]
Stored = TypeVar("Stored", bound=BaseModel)


class Book(Record):
    """One book of a build."""

    title: str
    split: Split
    records: str
    """The file of its page records, named by content."""
    pages: int
    licence: str


class Manifest(Record):
    books: list[Book]


def load(path: Path, kind: type[Stored]) -> Stored:
    try:
        return kind.model_validate_json(path.read_bytes())
    except ValidationError as error:
        raise Manga109StoryError(f"{path} is damaged ({first_fault(error)}). Restore it from a copy.") from None


def link_header(route: Path) -> str:
    """A link's first line, for the workspace at this path, absolute or from the linked folder."""
    return f"{LINK_HEADER}{json.dumps(files.as_text(route))}\n"


def linked_workspace(folder: Path) -> Path | None:
    """The workspace that a folder's link serves, if it has a link."""
    try:
        with (folder / LINK).open(encoding="utf-8") as file:
            route = json.loads(file.readline().removeprefix(LINK_HEADER))
        return (folder / os.fsdecode(str(route).encode())).resolve()
    except (OSError, ValueError):
        return None


def is_workspace(folder: Path) -> bool:
    """Editors keep a workspace.json too, so that alone does not tell."""
    return os.access(folder / MARKER, os.F_OK) and any(os.access(folder / name, os.F_OK) for name in (LOCK, MANIFEST))


def _nearest() -> Path | None:
    """The workspace of the current folder, or of the nearest one above it: its own, or else the one it links to."""
    for folder in (Path.cwd(), *Path.cwd().parents):
        for root in (folder / DEFAULT_NAME, linked_workspace(folder)):
            if root and os.access(root / MARKER, os.F_OK):
                return root
        if is_workspace(folder) and (folder / "records").exists():  # We are inside one.
            return folder
    return None


@dataclass(frozen=True)
class Workspace:
    root: Path

    @staticmethod
    def locate(path: Path | str | None = None, *, create: bool = False) -> Path:
        """The named workspace's folder, or else the nearest one's. With `create`, that is the current folder's own.

        A build from new sources replaces the dataset, so it must not take the workspace of a folder above.
        """
        named = path or os.environ.get("MANGA109STORY_WORKSPACE")
        return files.named(named or (None if create else _nearest()) or DEFAULT_NAME).resolve()

    @classmethod
    def open(cls, path: Path | str | None = None, *, create: bool = False) -> Self:
        root = cls.locate(path, create=create)
        if "::" in str(root):
            raise Manga109StoryError(f"datasets cannot load from {root}, as it holds '::'. Pass another --workspace.")
        marker = root / MARKER
        if create and not marker.exists():
            if any(entry.name not in BACKED_UP and entry.suffix != files.PARTIAL for entry in root.glob("*")):
                raise Manga109StoryError(
                    f"{root} holds other files and is not a workspace. Name a new or empty folder."
                )
            files.write(root / ".gitignore", "*\n")
            files.write(marker, json.dumps({"format": FORMAT}))
        if not marker.exists():
            raise Manga109StoryError(f"{root} is not a workspace. Run `manga109story build`, or pass --workspace.")
        check_format(root, "workspace", load(marker, Versioned).format, FORMAT)
        return cls(root)

    @property
    def writable(self) -> bool:
        return all(os.access(path, os.W_OK) for path in (self.root, self.root / LOCK) if path.exists())

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Hold the right to change the build, the tables and the links. Re-entrant; other commands wait."""
        if not self.writable:
            raise Manga109StoryError(f"{self.root} is read-only, and this command changes it. Work in a copy of it.")
        with locks.held(self.root / LOCK, f"Waiting for another command that is using {self.root}", wait=True):
            with suppress(OSError):  # `clean` must run on a full disk.
                files.update(self.root / MARKER, json.dumps({"format": FORMAT}))
            yield

    def reading(self) -> AbstractContextManager[None]:
        """Keep other commands from changing the workspace, unless it is read-only and so cannot be locked."""
        return self.locked() if self.writable else nullcontext()

    def store(self, folder: str, content: bytes, suffix: str) -> str:
        """Keep content once, named by its digest, and repair a damaged copy. Returns its path in the workspace."""
        key = files.digest(content)
        name = f"{folder}/{key[:2]}/{key}{suffix}"
        path = self.root / name
        if not path.exists() or path.read_bytes() != content:
            files.write(path, content)
        return name

    def read(self, name: str) -> bytes:
        """What `store` kept under this name. A file that is missing or has changed is an error."""
        path = self.root / name
        if not path.exists():
            raise Manga109StoryError(f"{path} is missing. Run `manga109story build` again.")
        content = path.read_bytes()
        if files.digest(content) != path.stem:
            raise Manga109StoryError(f"{path} is damaged. Delete it and run `manga109story build` again.")
        return content

    @property
    def manifest(self) -> Path:
        return self.root / MANIFEST

    def books(self) -> list[Book]:
        """The books of the latest build, by title."""
        if not self.manifest.exists():
            raise Manga109StoryError(f"{self.root} holds no finished build. Run `manga109story build`.")
        return load(self.manifest, Manifest).books

    def records(self, book: Book) -> list[Page]:
        """A book's pages as they were built, without captions or corrections."""
        return list(_parsed(self.read(book.records)))


@lru_cache(maxsize=1)  # A command often asks for a book several times before it goes on to the next.
def _parsed(records: bytes) -> list[Page]:
    return [Page.model_validate_json(line) for line in records.splitlines()]
