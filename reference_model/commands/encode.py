"""The `encode` command."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from manga109story.errors import UsageError
from manga109story.shard_format import MANIFEST, is_url, read_manifest
from manga109story.storage import files
from reference_model.commands.flags import with_flags
from reference_model.config import ENCODING, PIXELS, Preset, configure


@dataclass(frozen=True)
class Encoded:
    out: Path
    preset: str
    pages: int
    reused: int
    flags: str
    """Those that `train` must repeat."""

    def __str__(self) -> str:
        return (
            f"{self.out} holds {self.pages} page(s) for {self.preset}, of which {self.reused} were there already.\n"
            f'Next: mangadiffusion train {self.preset} --shards "{self.out}" --run RUN{self.flags}'
        )


@with_flags(ENCODING)
def encode(preset: Preset, /, *, shards: Path | str, out: Path | str, **changes: Any) -> Encoded | None:
    """Copy shards, adding the VAE's and T5's outputs to each training page. The same command again goes on.

    Args:
        preset: Whose encoders to run. `paper`, `paper-no-bubbles` and `layout` share theirs.
        shards: The folder or http(s) URL of shards from `manga109story shards`.
        out: The folder for the encoded shards.
    """
    config, manifest = configure(preset, **changes), read_manifest(shards)
    if config.vae == PIXELS:
        raise UsageError(f"The {preset} preset works in pixels and needs no encoding. Train it on {shards}.")
    if manifest.encoding or is_url(out):
        raise UsageError("--shards must come from `manga109story shards`, and --out must be a folder.")
    out = files.named(out)
    if (out / MANIFEST).exists():
        there = read_manifest(out)
        if (there.digest, there.encoding) != (manifest.digest, config.encoding):
            raise UsageError(f"{out} holds other shards, or another encoding of these. Name a new --out.")
    from reference_model import encoding, processes

    reused = encoding.encode_shards(shards, manifest, config, out)
    flags = "".join(f' --{name.replace("_", "-")} "{value}"' for name, value in changes.items() if value is not None)
    result = Encoded(out, preset, sum(map(manifest.pages, manifest.splits)), reused, flags)
    return result if processes.process().is_main_process else None
