"""Embeddings of panels and captions. Each page's are kept in `embeddings/`, named by all that went into them."""

import io
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image

from manga109story.checking.readable import is_english, parts, readable
from manga109story.schema import Page
from manga109story.storage import files
from manga109story.workspace.folder import Workspace

if TYPE_CHECKING:
    from manga109story.checking.network import Network

FOLDER = "embeddings"
VERSION = 1  # Raise it when the same model would give other vectors.
DECODERS = 4  # Threads, so that a GPU waits less for JPEGs.
Vectors = dict[int, np.ndarray]


class Embeddings:
    """The model is loaded only when something is missing."""

    def __init__(self, workspace: Workspace, model: str) -> None:
        self.workspace, self.model = workspace, model
        saved = sorted(path for path in Path(model).glob("*") if path.is_file())
        self._identity = [VERSION, model, [(path.name, path.stat().st_mtime_ns) for path in saved]]

    @cached_property
    def network(self) -> "Network":
        from manga109story.checking.network import Network

        return Network(self.model)

    def of_panels(self, pages: Sequence[Page]) -> list[np.ndarray]:
        """For each page, a vector for each panel."""
        paths = [self._path(page, [panel.box for panel in page.panels]) for page in pages]

        def embed(missing: list[int]) -> list[np.ndarray]:
            with ThreadPoolExecutor(DECODERS) as pool:
                crops = list(pool.map(self._crops, (pages[index] for index in missing)))
            return _in_groups(self.network.pictures, crops)

        return self._cached(paths, embed)

    def of_captions(self, rows: Sequence[Page]) -> list[Vectors]:
        """For each row, the vectors of the parts of each caption that the model can judge, by its panel's index."""
        texts = [{index: text for index, text in enumerate(readable(row)) if text} for row in rows]
        wanted = [(row, list(each.values())) for row, each in zip(rows, texts, strict=True) if each]

        def embed(missing: list[int]) -> list[np.ndarray]:
            return self._of_parts([wanted[index][1] for index in missing])

        found = iter(self._cached([self._path(row, each) for row, each in wanted], embed))
        return [dict(zip(each, next(found), strict=False)) if each else {} for each in texts]

    def _of_parts(self, pages: list[list[str]]) -> list[np.ndarray]:
        """For each page, an array of (caption, part, width) that is padded with zeros. Empty if it is not English."""
        tokens, most = self.network.tokens, self.network.length
        # One short caption does not show its language, so the page decides.
        pages = [texts if is_english(" ".join(texts), tokens) else [] for texts in pages]
        vectors = iter(_in_groups(self.network.texts, [parts(text, tokens, most) for texts in pages for text in texts]))
        return [_padded([next(vectors) for _ in texts]) for texts in pages]

    def of_texts(self, texts: list[str]) -> np.ndarray:
        path = self.workspace.root / FOLDER / f"{files.digest(self._identity, texts)[:16]}.npy"
        return self._cached([path], lambda _: [self.network.texts(texts)])[0]

    def _path(self, page: Page, content: object) -> Path:
        """The name starts with the image's, so that `clean` can tell when no build needs the file."""
        image = Path(page.image).stem
        return self.workspace.root / FOLDER / image[:2] / f"{image}-{files.digest(self._identity, content)[:16]}.npy"

    def _crops(self, page: Page) -> list[Image.Image]:
        image = Image.open(io.BytesIO(self.workspace.read(page.image))).convert("RGB")
        return [image.crop(panel.box) for panel in page.panels]

    def _cached(self, paths: list[Path], embed: Callable[[list[int]], list[np.ndarray]]) -> list[np.ndarray]:
        """`embed` is given the indices of the paths that hold nothing yet."""
        found = {index: vectors for index, path in enumerate(paths) if (vectors := _read(path)) is not None}
        if missing := [index for index in range(len(paths)) if index not in found]:
            for index, vectors in zip(missing, embed(missing), strict=True):
                found[index] = vectors.astype(np.float16)
                if self.workspace.writable:
                    content = io.BytesIO()
                    np.save(content, found[index])
                    files.write(paths[index], content.getvalue())
        return [found[index].astype(np.float32) for index in range(len(paths))]


def _read(path: Path) -> np.ndarray | None:
    try:
        return np.load(path)
    except (FileNotFoundError, ValueError, EOFError):
        return None


def _padded(arrays: list[np.ndarray]) -> np.ndarray:
    most = max(map(len, arrays), default=0)
    return np.array([np.pad(each, [(0, most - len(each)), (0, 0)]) for each in arrays])


def _in_groups(embed: Callable[[list], np.ndarray], groups: list[list]) -> list[np.ndarray]:
    """Embed all groups' members at once, and give each group its own."""
    members = [member for group in groups for member in group]
    vectors = embed(members) if members else np.empty((0, 0))
    return np.split(vectors, np.cumsum([len(group) for group in groups[:-1]], dtype=int))
