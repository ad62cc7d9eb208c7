"""What was worked out from one image file's pixels, kept by the inputs and the code of each step."""

import json
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from manga109story.annotate.annotator import Annotator, Pixels
from manga109story.errors import Manga109StoryError
from manga109story.schema import Page
from manga109story.storage import files
from manga109story.storage.code import code_digest
from manga109story.workspace.folder import Workspace

FOLDER = "results"
PICTURES = ("images/", "masks/")
# A new field or a new way to write files changes no result, and must not cost hours of OCR.
NEUTRAL_CODE = ("manga109story.schema", "manga109story.storage.files")

Result = dict[str, Any]


class Results:
    def __init__(self, workspace: Workspace, source: str) -> None:
        self._workspace = workspace
        self.name = f"{FOLDER}/{source[:2]}/{source}.json"
        self._results: dict[str, Result] = {}
        self._changed = False
        with suppress(FileNotFoundError, ValueError):
            self._results = json.loads((workspace.root / self.name).read_bytes())

    def of(self, step: Callable[..., Result], *arguments: Any) -> Result:
        """What a function gives for these arguments, which are anything that JSON can hold."""
        key = _key(step, arguments)
        return self._stored(key) or self._keep(key, step(*arguments))

    def annotated(self, annotators: list[Annotator], page: Page, pixels: Pixels) -> Page:
        for annotator in annotators:
            page = self._annotated(annotator, page, pixels)
        return page

    def _annotated(self, annotator: Annotator, page: Page, pixels: Pixels) -> Page:
        given = page.model_dump_json(exclude_defaults=True, exclude=set(annotator.ignores))
        key = _key(annotator.annotate, (annotator.identity, given))
        if (changes := self._stored(key)) is not None:
            return Page.model_validate(dict(page) | changes)
        reads, after = pixels.reads, annotator.annotate(page, pixels)
        if pixels.reads > reads:  # Work on boxes alone is as quick as reading its result.
            changed = {name for name, value in after if value != getattr(page, name)}
            self._keep(key, after.model_dump(mode="json", include=changed))
        return after

    def save(self) -> None:
        if self._changed:
            files.write(self._workspace.root / self.name, json.dumps(self._results))

    def _stored(self, key: str) -> Result | None:
        """A result whose pictures are missing or damaged is worked out again, which repairs them."""
        result = self._results.get(key)
        try:
            for value in (result or {}).values():
                if isinstance(value, str) and value.startswith(PICTURES):
                    self._workspace.read(value)
        except Manga109StoryError:
            return None
        return result

    def _keep(self, key: str, result: Result) -> Result:
        self._results[key], self._changed = result, True
        return result


def _key(step: Callable[..., Any], inputs: object) -> str:
    return files.digest(code_digest(step.__module__, without=NEUTRAL_CODE), step.__qualname__, inputs)
