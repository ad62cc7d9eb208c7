"""The `train` command."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from manga109story.errors import Manga109StoryError, UsageError
from manga109story.shard_format import ShardManifest, read_manifest
from manga109story.storage import files
from reference_model.commands.flags import with_flags
from reference_model.config import AS_WRITTEN, Config, Preset, configure, differences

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
    keep: int = 0,
    accumulate: int = 1,
    workers: int = 2,
    checkpoint_activations: bool = False,
    compile: bool | None = None,
    gpu_memory: float | None = None,
    log_with: tuple[str, ...] = (),
    **changes: Any,
) -> Trained | None:
    """Train a preset. The same command again resumes. For several processes, see docs/clusters.md.

    Args:
        preset: The recipe. The flags below change it.
        shards: The folder or http(s) URL of shards from `manga109story shards` or `mangadiffusion encode`.
        run: The folder for the checkpoint and the TensorBoard log.
        save_every: Steps between checkpoints.
        keep: Also keep the models of the last so many checkpoints, as model-STEP.safetensors.
        accumulate: Split each process's pages into at least this many passes. A GPU takes as many as it needs.
        workers: Threads that read pages.
        checkpoint_activations: Compute each block again in the backward pass, even if there is memory enough.
        compile: Use torch.compile on the blocks. By default a GPU does, and a CPU does not.
        gpu_memory: Plan for at most this many GiB on each GPU, instead of all that is free.
        log_with: Also send the log's numbers to these trackers of accelerate, such as wandb.
    """
    if min(save_every, accumulate) < 1 or min(workers, keep) < 0 or not (gpu_memory is None or gpu_memory > 0):
        raise UsageError(
            "--save-every, --accumulate and --gpu-memory must be above 0, and --workers and --keep at least 0."
        )
    config, newest, run = configure(preset, **changes), read_manifest(shards), files.named(run)
    from reference_model import runs

    manifest = runs.first_manifest(run, shards) or newest
    config = configure(preset, runs.settings_of(run) or manifest.encoding, **changes)
    trackers = (log_with,) if isinstance(log_with, str) else tuple(log_with)
    options = runs.Options(save_every, keep, accumulate, checkpoint_activations, compile, gpu_memory, trackers)
    note = "" if manifest.digest == newest.digest else NEWER_SHARDS.format(shards=shards, run=run)
    _check_shards(shards, manifest, config)
    import torch

    from reference_model import data, processes, starting, training

    leads, stream = processes.process().is_main_process, data.Stream(shards, manifest, config, workers)
    try:
        with processes.claimed(run, "training", "--run"):
            header = starting.starting_header(run, stream)
            processes.say(*filter(None, [note]))
            reached = training.train(stream, header, run, options)
    except torch.OutOfMemoryError:
        raise Manga109StoryError("The GPU is full. Add --checkpoint-activations, or lower --gpu-memory.") from None
    return Trained(run, preset, header.step, *reached, note) if leads else None


def _check_shards(shards: Path | str, manifest: ShardManifest, config: Config) -> None:
    if not manifest.pages("train"):
        raise Manga109StoryError(f"{shards} has no training page. Build with a book that is not a test book.")
    if manifest.encoding and (unfit := differences(AS_WRITTEN | manifest.encoding, AS_WRITTEN | config.encoding)):
        raise UsageError(
            f"{shards} was encoded with {unfit}. "
            f"Repeat the flags that `encode` had, or run `mangadiffusion encode {config.preset}` anew."
        )
