"""The `train` command."""

import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from manga109story.errors import Manga109StoryError, UsageError
from manga109story.shard_format import ShardManifest, read_manifest
from manga109story.storage import files
from reference_model.commands.flags import with_flags
from reference_model.config import Config, Preset, configure, differences

NEWER_SHARDS = (
    "{shards} now holds newer shards. {run} goes on with the earlier ones that it began on. "
    "To train on the newer ones, name a new --run."
)


@dataclass(frozen=True)
class Trained:
    run: Path
    preset: str
    resumed: int
    step: int
    loss: float | None
    note: str = ""
    """Says so if the run used earlier shards than the folder's current ones."""

    def __str__(self) -> str:
        start = f", resumed from step {self.resumed}" if self.resumed else ""
        loss = "" if self.loss is None else f" The last loss was {self.loss:.4f}."
        holds = f"{self.run} holds the {self.preset} preset at step {self.step}{start}.{loss}"
        command = f'Next: mangadiffusion generate "{self.run}" --story "..." --out page.png'
        return "\n".join(filter(None, [holds, self.note, command]))


@with_flags(name for name in Config.model_fields if name != "preset")
def train(
    preset: Preset,
    /,
    *,
    shards: Path | str,
    run: Path | str,
    save_every: int = 1000,
    accumulate: int = 1,
    workers: int = 1,
    checkpoint_activations: bool = False,
    compile: bool = False,
    **changes: Any,
) -> Trained | None:
    """Train a preset. The same command again resumes. For several processes, see docs/clusters.md.

    Args:
        preset: The recipe. The flags below change it.
        shards: The folder or http(s) URL of shards from `manga109story shards` or `mangadiffusion encode`.
        run: The folder for the checkpoint and the TensorBoard log.
        save_every: Steps between checkpoints.
        accumulate: Split each process's share of the batch into this many passes, to save memory.
        workers: How many shards to read ahead, each in a thread.
        checkpoint_activations: Compute each block again in the backward pass, to save memory.
        compile: Use torch.compile on the blocks.
    """
    if save_every < 1 or accumulate < 1 or workers < 0:
        raise UsageError("--save-every and --accumulate must be at least 1, and --workers at least 0.")
    config, newest, run = configure(preset, **changes), read_manifest(shards), files.named(run)
    from reference_model import runs

    manifest = runs.first_manifest(run, shards) or newest
    note = "" if manifest.digest == newest.digest else NEWER_SHARDS.format(shards=shards, run=run)
    _check_shards(shards, manifest, config)
    import torch

    from reference_model import data, processes, starting, training

    leads, stream = processes.process().is_main_process, data.Stream(shards, manifest, config, workers)
    try:
        with processes.claimed(run, "training", "--run"):
            header = starting.starting_header(run, stream)
            if note and leads:
                print(note, file=sys.stderr)
            reached = training.train(stream, header, run, save_every, accumulate, checkpoint_activations, compile)
    except torch.OutOfMemoryError:
        raise Manga109StoryError("The GPU is full. Add --checkpoint-activations, or raise --accumulate.") from None
    return Trained(run, preset, header.step, *reached, note) if leads else None


def _check_shards(shards: Path | str, manifest: ShardManifest, config: Config) -> None:
    if not manifest.pages("train"):
        raise Manga109StoryError(f"{shards} has no training page. Build with a book that is not a test book.")
    if manifest.encoding and (unfit := differences(manifest.encoding, config.encoding)):
        raise UsageError(
            f"{shards} was encoded with {unfit}. "
            f"Repeat the flags that `encode` had, or run `mangadiffusion encode {config.preset}` anew."
        )
