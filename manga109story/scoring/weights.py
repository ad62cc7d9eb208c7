"""A digest of the weights that a generator draws with. Their names and step do not tell two trainings apart."""

import hashlib
import re
from collections.abc import Iterable
from pathlib import Path

import xxhash

from manga109story.storage import files
from manga109story.stories.diffusers_generator import pipeline_index

MODEL_FILES = {".safetensors", ".bin", ".gguf", ".json", ".model", ".txt"}
DIGEST = re.compile(r"[0-9a-f]{40,64}")


def weights_digest(sources: Iterable[Path | str]) -> str:
    """Of the content of these files, folders or diffusers pipelines on the Hub, wherever they lie."""
    return files.digest([[_content(file) for file in _model_files(source)] for source in dict.fromkeys(sources)])


def _model_files(source: Path | str) -> list[Path]:
    if Path(source).is_file():
        return [Path(source)]
    index = pipeline_index(source)
    folder = index.parent if index else Path(source)
    return sorted(file for file in folder.rglob("*") if file.suffix in MODEL_FILES and file.is_file())


def _content(path: Path) -> str:
    if path.is_symlink() and DIGEST.fullmatch(blob := path.resolve().name):  # The Hub's cache names files by digest.
        return blob
    with path.open("rb") as file:
        return hashlib.file_digest(file, xxhash.xxh3_128).hexdigest()
