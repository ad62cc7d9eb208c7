"""Running the VAE and T5 once, and not once an epoch."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import safetensors.torch
from webdataset import TarWriter

from manga109story.schema import Split
from manga109story.shard_format import MANIFEST, Shard, ShardManifest
from manga109story.storage import files
from reference_model.batches import encoded
from reference_model.config import Config
from reference_model.data import example, samples
from reference_model.encoders import Encoders
from reference_model.processes import claimed, default_device, process, spread


def encode_shards(shards: Path | str, manifest: ShardManifest, config: Config, out: Path) -> int:
    """Write the tars that `out` lacks, and then its manifest. Returns how many pages were there already."""
    leads, encoders = process().is_main_process, Encoders(config, default_device())
    # The name stands for the content, so a tar that exists is finished and right.
    plan = {
        out / f"{split}-{files.digest(shard.digest, config.encoding)}.tar": (split, shard)
        for split, tars in manifest.splits.items()
        for shard in tars
    }

    def finish(path: Path) -> Shard:
        split, shard = plan[path]
        if not path.exists():
            _write(path, samples(shards, shard), encoders if split == "train" else None)
        return Shard(file=path.name, pages=shard.pages, digest=files.sha256(path))

    with claimed(out, "encoding", "--out"):
        reused = sum(shard.pages for path, (_, shard) in plan.items() if path.exists())
        if leads:
            _tidy(out)
        process().wait_for_everyone()
        splits: dict[Split, list[Shard]] = {}
        for shard in spread(f"Encoding tars for {config.preset}", finish, list(plan)):
            splits.setdefault(plan[out / shard.file][0], []).append(shard)
        if leads:
            finished = manifest.model_copy(update={"splits": splits, "encoding": config.encoding})
            files.write(out / MANIFEST, finished.model_dump_json(indent=2))
    return reused


def _tidy(out: Path) -> None:
    """Remove the half tars of a killed run, and keep the pages, which may not be passed on, out of git."""
    for partial in out.glob(f".{'[0-9a-f]' * 16}{files.PARTIAL}"):
        partial.unlink()
    if not (out / ".gitignore").exists():
        files.write(out / ".gitignore", f"/train-*.tar\n/test-*.tar\n/.*{files.PARTIAL}\n")


def _write(path: Path, source: Iterable[dict[str, Any]], encoders: Encoders | None) -> None:
    with files.atomic(path) as partial:
        with partial.open("wb") as file, TarWriter(file, encoder=False, mtime=0) as tar:
            for sample in source:
                if encoders:
                    tensors = encoded(example(sample, encoders.config), encoders)
                    # Equal captions are one tensor, which safetensors would refuse.
                    sample["safetensors"] = safetensors.torch.save({key: each.clone() for key, each in tensors.items()})
                tar.write(sample)
        files.sync(partial)
