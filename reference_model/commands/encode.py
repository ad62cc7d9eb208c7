"""The `encode` command."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from manga109story.errors import Manga109StoryError, UsageError
from manga109story.shard_format import folder as shard_folder
from manga109story.shard_format import is_url, read_manifest
from manga109story.storage import files
from reference_model.commands.flags import with_flags
from reference_model.config import AS_WRITTEN, ENCODING, PIXELS, Preset, configure


@dataclass(frozen=True)
class Encoded:
    out: Path
    preset: str
    pages: int
    reused: int
    flags: str
    """Those that `train` must repeat."""
    earlier: str = ""
    """What became of the folder's earlier versions, if it had any."""
    notes: tuple[str, ...] = ()
    """How many training captions were romanised or cut."""

    def __str__(self) -> str:
        holds = f"{self.out} holds {self.pages} page(s) for {self.preset}, of which {self.reused} were there already."
        command = f'Next: mangadiffusion train {self.preset} --shards "{self.out}" --run RUN{self.flags}'
        return "\n".join(filter(None, [holds, *self.notes, self.earlier, command]))


@with_flags(ENCODING)
def encode(
    preset: Preset, /, *, shards: Path | str, out: Path | str, remove_earlier: bool = False, **changes: Any
) -> Encoded | None:
    """Copy shards, adding the VAE's and T5's outputs to all but the test pages. The same command again goes on.

    Args:
        preset: Whose encoders to run. `paper`, `paper-no-bubbles` and `layout` share theirs.
        shards: The folder or http(s) URL of shards from `manga109story shards`.
        out: The folder for the encoded shards. Earlier versions there stay, for the runs that began on them.
        remove_earlier: Delete those earlier versions. A run that began on them cannot go on.
    """
    config, manifest = configure(preset, **changes), read_manifest(shards)
    if config.vae == PIXELS:
        raise UsageError(f"The {preset} preset works in pixels and needs no encoding. Train it on {shards}.")
    if manifest.encoding or is_url(out):
        raise UsageError("--shards must come from `manga109story shards`, and --out must be a folder.")
    out = files.named(out)
    with suppress(Manga109StoryError):  # A folder that is in use keeps its treatment of text.
        config = configure(preset, read_manifest(out).encoding, **changes)
    from reference_model import encoding, processes

    leads = processes.process().is_main_process
    with processes.claimed(out, "encoding", "--out"):
        if leads:
            shard_folder.prepare(out, config.encoding)
        processes.process().wait_for_everyone()
        written, reused = encoding.encode_shards(shards, manifest, config, out)
        if not leads:
            return None
        earlier = shard_folder.commit(out, written)
        if remove_earlier:
            earlier.remove()
    note = f"Removed the earlier versions, and freed {earlier.size / 1e6:,.1f} MB." if remove_earlier else str(earlier)
    given = {name: value for name, value in changes.items() if value is not None and name not in AS_WRITTEN}
    flags = "".join(f' --{name.replace("_", "-")} "{value}"' for name, value in given.items())
    pages = sum(map(manifest.pages, manifest.splits))
    return Encoded(out, preset, pages, reused, flags, note if earlier else "", tuple(written.encoding_notes))
