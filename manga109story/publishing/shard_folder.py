"""Replacing the shards in a folder. At any moment the folder has a true manifest or none."""

import shutil
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

from manga109story.errors import Manga109StoryError
from manga109story.shard_format import MANIFEST, ShardManifest, read_manifest
from manga109story.storage import files

# New tars wait here. A manifest in it lists tars of the folder that are ours, but not a whole set.
STAGE = ".unfinished-shards"
# Not `*`, which would hide the user's own files in the folder from git too.
IGNORED = ("/.gitignore", f"/{MANIFEST}", "/train-*.tar", "/test-*.tar", f"/{STAGE}/")
ELSEWHERE = "Name a new or empty folder."


@contextmanager
def staging(folder: Path) -> Iterator[Path]:
    """Yield an empty folder to write the new tars in. It goes afterwards, as does whatever a crash left."""
    _owned(folder)
    _ignore(folder)
    _sweep(folder)
    (folder / STAGE).mkdir()
    try:
        yield folder / STAGE
    finally:
        _sweep(folder)


def check_free(folder: Path, names: Collection[str]) -> None:
    """Refuse to write tars over files that an earlier run did not make."""
    for name in sorted(set(names) - _owned(folder)):
        if (folder / name).exists():
            raise Manga109StoryError(f"{folder / name} is in the way, and `shards` did not write it. {ELSEWHERE}")


def commit(folder: Path, manifest: ShardManifest) -> None:
    """Put the staged tars in place of the old ones. The manifest leaves first and arrives last."""
    stage = folder / STAGE
    if (folder / MANIFEST).exists():
        (folder / MANIFEST).replace(stage / MANIFEST)
        _remove_unfinished(folder)
    files.write(stage / MANIFEST, manifest.model_dump_json(indent=2) + "\n")
    for name in (*_tars(manifest), MANIFEST):
        (stage / name).replace(folder / name)


def _tars(manifest: ShardManifest) -> set[str]:
    return {shard.file for shards in manifest.splits.values() for shard in shards}


def _owned(folder: Path) -> set[str]:
    """The tars that the folder's manifest lists."""
    if not (folder / MANIFEST).exists():
        return set()
    try:
        manifest = read_manifest(folder)
    except Manga109StoryError as error:
        raise Manga109StoryError(f"{folder} holds a manifest that cannot be replaced. {ELSEWHERE} ({error})") from None
    if manifest.encoding is not None:
        raise Manga109StoryError(f"{folder} holds the output of `mangadiffusion encode`. {ELSEWHERE}")
    return _tars(manifest)


def _ignore(folder: Path) -> None:
    path = folder / ".gitignore"
    if not path.exists():
        files.write(path, "\n".join(IGNORED) + "\n")
    lines = set(path.read_text(encoding="utf-8-sig", errors="replace").split())
    if "*" not in lines and not lines.issuperset(IGNORED):
        raise Manga109StoryError(f"{path} would let git pick up the shards, which hold the pages. {ELSEWHERE}")


def _remove_unfinished(folder: Path) -> None:
    for name in _owned(folder / STAGE):
        (folder / name).unlink(missing_ok=True)


def _sweep(folder: Path) -> None:
    if (folder / STAGE).exists():
        _remove_unfinished(folder)
        shutil.rmtree(folder / STAGE)
