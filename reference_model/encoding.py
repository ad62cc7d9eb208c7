"""Running the VAE and T5 once, and not once an epoch."""

from pathlib import Path
from typing import Any

import safetensors.torch

from manga109story.schema import Split
from manga109story.shard_format import MANIFEST, Shard, ShardManifest, index, read_manifest
from manga109story.shard_format import folder as shard_folder
from manga109story.shard_format.reader import samples
from manga109story.shard_format.stream import Order
from manga109story.storage import files
from reference_model.batches import encoded
from reference_model.config import Config
from reference_model.data import example, scripts_for
from reference_model.encoders import Encoders
from reference_model.processes import default_device, process, spread


def encode_shards(shards: Path | str, manifest: ShardManifest, config: Config, out: Path) -> tuple[ShardManifest, int]:
    """Write the tars that `out` lacks. Returns their manifest, and how many pages were there already."""
    encoders, listed = Encoders(config, default_device()), _listed_digests(out)

    def finish(job: tuple[Split, Shard]) -> tuple[Shard, bool]:
        split, shard = job
        key = files.digest(shard.digest, config.encoding)
        path = out / shard_folder.tar_name(split, key)
        # A tar gets its name only when it is whole. One that was damaged since then no longer matches the manifest.
        if path.exists() and (digest := files.sha256(path)) == listed.get(path.name, digest):
            with path.open("rb") as file:
                return Shard(file=path.name, pages=shard.pages, digest=digest, index=index.find(file)), True
        source = samples(shards, shard)
        pages = source if split == "test" else (_with_tensors(sample, encoders) for sample in source)
        return shard_folder.write_tar(out, split, pages, key), False

    jobs = [(split, shard) for split, tars in manifest.splits.items() for shard in tars]
    done = spread(f"Encoding tars for {config.preset}", finish, jobs)
    splits: dict[Split, list[Shard]] = {}
    for (split, _), (shard, _) in zip(jobs, done, strict=True):
        splits.setdefault(split, []).append(shard)
    reused = sum(shard.pages for shard, was_there in done if was_there)
    pages = Order(shards, manifest, "train", 0).outlines() if process().is_main_process else []
    notes = encoders.notes((script for page in pages for script in scripts_for(page, config)), "caption")
    return manifest.model_copy(update={"splits": splits, "encoding": config.encoding, "encoding_notes": notes}), reused


def _listed_digests(out: Path) -> dict[str, str]:
    splits = read_manifest(out).splits if (out / MANIFEST).exists() else {}
    return {shard.file: shard.digest for tars in splits.values() for shard in tars}


def _with_tensors(sample: dict[str, Any], encoders: Encoders) -> dict[str, Any]:
    tensors = encoded(example(sample, encoders.config), encoders)
    # Equal captions are one tensor, which safetensors would refuse.
    return sample | {"safetensors": safetensors.torch.save({key: each.clone() for key, each in tensors.items()})}
