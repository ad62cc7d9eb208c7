"""Crops as files of an fsspec file system, so that a plain `datasets.Image` cell can name one.

A cell's path is `manga109story://WORKSPACE/CROP/NAME.png`, which is cut when it is opened. No cell names the whole
page, so no format or cast can serve one. A transform would be dropped by `with_format`, and a feature type of our own
by `cast_column`. Both would then serve the page.
"""

import io
import os
from base64 import urlsafe_b64decode, urlsafe_b64encode
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Any

import datasets
import fsspec
import pyarrow as pa

from manga109story.publishing.crop import Crop
from manga109story.workspace.folder import Workspace

PROTOCOL = "manga109story"


def url(workspace: Workspace, crop: Crop, name: str) -> str:
    """Base64 keeps out the characters that fsspec reads as patterns. An embedded copy keeps only `name`."""
    parts = os.fsencode(workspace.root), crop.model_dump_json(exclude_defaults=True).encode()
    return f"{PROTOCOL}://{'/'.join(urlsafe_b64encode(part).decode() for part in parts)}/{name}.png"


class CropFiles(fsspec.AbstractFileSystem):
    protocol = PROTOCOL

    def _open(self, path: str, mode: str = "rb", **options: Any) -> io.BytesIO:
        root, crop = map(urlsafe_b64decode, self._strip_protocol(path).split("/")[:2])
        return io.BytesIO(Crop.model_validate_json(crop).png(Workspace(Path(os.fsdecode(root)))))

    def info(self, path: str, **options: Any) -> dict[str, Any]:
        return {"name": path, "type": "file", "size": len(self._open(path).getvalue())}


class Description(str):
    """A dataset's description. Unpickling it imports this module, which is how a spawned worker gets the protocol."""


def _embedding_crops(embed: Callable[..., pa.StructArray]) -> Callable[..., pa.StructArray]:
    """`save_to_disk` embeds local files but not those with a protocol. This makes it count crops as local."""

    @wraps(embed)
    def embed_storage(feature: datasets.Image, storage: pa.StructArray, *args: Any, **options: Any) -> pa.StructArray:
        paths = filter(None, storage.field("path").to_pylist())
        if options.get("local_files") and any(path.startswith(f"{PROTOCOL}://") for path in paths):
            options["remote_files"] = True
        return embed(feature, storage, *args, **options)

    return embed_storage


fsspec.register_implementation(PROTOCOL, CropFiles, clobber=True)
datasets.Image.embed_storage = _embedding_crops(datasets.Image.embed_storage)
