"""Writing a folder of shards, for `shards` and `mangadiffusion encode`. See docs/shards.md.

A run may be reading the folder, so writing it again only adds tars and a manifest. `manifest.json` is replaced last.
The caller holds the folder's `LOCK`.
"""

import hashlib
import re
import tarfile
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from manga109story.errors import Manga109StoryError, UsageError
from manga109story.schema import SPLITS, Split
from manga109story.shard_format import FORMAT, MANIFEST, Shard, ShardManifest, Span, index, kept_name, read_manifest
from manga109story.storage import files

LOCK = ".lock"
TAR = re.compile(rf"({'|'.join(SPLITS)})-[0-9a-f]{{32}}\.tar")
KEPT = re.compile(r"manifest-([0-9a-f]{32})\.json")
# Not `*`, which would hide the user's own files in the folder from git too.
IGNORED = ("/.gitignore", f"/{LOCK}", f"/.*{files.PARTIAL}", "/manifest*.json", *(f"/{each}-*.tar" for each in SPLITS))
END = bytes(2 * tarfile.BLOCKSIZE)  # Of a tar.
ELSEWHERE = "Name a new or empty folder."


@dataclass(frozen=True)
class Earlier:
    """What a folder holds besides its current shards."""

    manifests: list[Path]
    tars: list[Path]
    size: int
    """The bytes of `tars`."""

    def __bool__(self) -> bool:
        return bool(self.manifests or self.tars)

    def __str__(self) -> str:
        return (
            f"{len(self.manifests)} earlier version(s) stay for the runs that began on them, in {len(self.tars)} more "
            f"tar(s) of {self.size / 1e6:,.1f} MB. Once those runs are done, run this again with --remove-earlier."
        )

    def page_ids(self) -> set[str]:
        found: set[str] = set()
        for path in self.tars:
            try:
                with tarfile.TarFile(path) as tar:
                    found.update(member.name.partition(".")[0] for member in tar)
            except tarfile.ReadError:
                continue  # A damaged tar must not stop the command that replaces it.
        return found

    def remove(self) -> None:
        for path in (*self.tars, *self.manifests):  # Tars first: only a manifest says that a format 1 tar is ours.
            path.unlink()


def prepare(folder: Path, encoding: Mapping[str, Any] | None = None) -> None:
    """Refuse a folder that holds something else, keep it out of git, and remove what a killed run half wrote."""
    if (folder / MANIFEST).exists():
        try:
            there = read_manifest(folder).encoding
        except Manga109StoryError as error:
            raise Manga109StoryError(f"{folder} holds a manifest that is not ours. {ELSEWHERE} ({error})") from None
        if there != encoding:
            other = "another encoding" if encoding else "the output of `mangadiffusion encode`"
            raise UsageError(f"{folder} holds {other if there else 'other shards, which are not encoded'}. {ELSEWHERE}")
    _ignore(folder / ".gitignore")
    files.remove_partials(folder)


def tar_name(split: Split, key: str) -> str:
    return f"{split}-{key[:32]}.tar"


def write_tar(folder: Path, split: Split, samples: Iterable[Mapping[str, Any]], key: str | None = None) -> Shard:
    """Write WebDataset samples, which are a `__key__` and bytes by extension, and then their index.

    The same samples give the same bytes. The tar is named by its content, or by `key`, a `files.digest` of all that
    decides it. webdataset's own writer is not used, because importing it imports torch.
    """
    entries, total = [], hashlib.sha256()
    with files.scratch(folder) as partial:
        with partial.open("wb") as file:

            def write(content: bytes) -> Span:
                total.update(content)
                return Span(start=file.tell(), size=file.write(content), checksum=index.checksum(content))

            for sample in samples:
                names = sorted(name for name in sample if not name.startswith("__"))
                members = (part for name in names for part in _member(f"{sample['__key__']}.{name}", sample[name]))
                page = index.outline(sample["json"], sample["jpg"])
                entries.append(index.Entry(page=page, span=write(b"".join(members))))
            header, listed, padding = _member(index.INDEX, index.ENTRIES.dump_json(entries))
            write(header)
            span = write(listed)
            write(padding + END)
        digest = total.hexdigest()
        path = folder / tar_name(split, key or digest)
        # On NFS, replacing a file breaks those who have it open, even if the bytes are the same.
        if not (path.exists() and files.sha256(path) == digest):
            files.sync(partial)
            partial.replace(path)
    return Shard(file=path.name, pages=len(entries), digest=digest, index=span)


def _member(name: str, content: bytes) -> tuple[bytes, bytes, bytes]:
    """A tar member's header, content and padding."""
    member = tarfile.TarInfo(name)  # Its time and owner are constants.
    member.size = len(content)
    return member.tobuf(), content, bytes(-len(content) % tarfile.BLOCKSIZE)


def commit(folder: Path, manifest: ShardManifest) -> Earlier:
    """Make a manifest whose tars are written the current one. It and the one before are also kept by digest."""
    if (folder / MANIFEST).exists():
        files.write(folder / kept_name(read_manifest(folder).digest), (folder / MANIFEST).read_bytes())
    content = manifest.model_copy(update={"format": FORMAT}).model_dump_json(indent=2) + "\n"
    for name in (kept_name(manifest.digest), MANIFEST):
        files.write(folder / name, content, synced=True)
    return _earlier(folder, manifest)


def _earlier(folder: Path, current: ShardManifest) -> Earlier:
    names = [path.name for path in folder.iterdir()]
    digests = sorted({found[1] for name in names if (found := KEPT.fullmatch(name))} - {current.digest})
    listed = {name for digest in digests for name in _tars(read_manifest(folder, digest))}
    ours = {name for name in names if name in listed or TAR.fullmatch(name)}
    tars = [folder / name for name in sorted(ours - _tars(current))]
    return Earlier([folder / kept_name(each) for each in digests], tars, sum(path.stat().st_size for path in tars))


def _tars(manifest: ShardManifest) -> set[str]:
    return {shard.file for shards in manifest.splits.values() for shard in shards}


def _ignore(path: Path) -> None:
    lines = path.read_bytes().splitlines() if path.exists() else []
    if b"*" in lines:
        return
    if lines and b"/train-*.tar" not in lines:  # Every release has written that line.
        raise Manga109StoryError(f"{path} would let git pick up the shards, which hold the pages. {ELSEWHERE}")
    if missing := [line.encode() for line in IGNORED if line.encode() not in lines]:
        files.write(path, b"\n".join([*lines, *missing, b""]))
