"""What shapes a set's captions. Once a reply is stored, these are fixed. Packs carry them, so none is private."""

import difflib
import unicodedata
from pathlib import Path
from typing import Any

from pydantic import Field, ValidationError

from manga109story.captioning import fields_file
from manga109story.captioning.prompt import DEFAULT_LANGUAGE, built_in, completed, uses
from manga109story.errors import UsageError, first_fault
from manga109story.schema import Record
from manga109story.storage import files
from manga109story.workspace.extra_fields import ExtraField

NUMBERED, PAPER, OWN = "numbered", "paper", "own"
LONGEST_TEMPLATE = 50_000  # Characters.
EDITION = 2


class Settings(Record):
    prompt: str = NUMBERED
    template: str = Field(default="", max_length=LONGEST_TEMPLATE)
    """Stored for a built-in prompt too, so that a later release goes on with the same words."""
    language: str = Field(default=DEFAULT_LANGUAGE, min_length=1)
    per_panel: bool = False
    temperature: float | None = Field(default=None, ge=0, le=2)
    max_tokens: int | None = Field(default=None, ge=1)
    reasoning_effort: str | None = None
    fields: list[ExtraField] = []
    translate: bool = False
    context: str | None = None
    edition: int = Field(default=1, ge=1, le=EDITION)
    """Of the XML and the marks on the image. In 1 there is no cast, and the numbers have other places."""

    @property
    def knows_cast(self) -> bool:
        return self.edition > 1 and self.prompt != PAPER

    @property
    def uses_english_names(self) -> bool:
        return self.knows_cast and self.language.lower() == DEFAULT_LANGUAGE.lower()

    @property
    def is_mended(self) -> bool:
        """Whether replies are made readable by T5. A user's template may ask for any script."""
        return self.uses_english_names and self.prompt == NUMBERED

    @property
    def whole_template(self) -> str:
        with_notes = self.knows_cast and not self.per_panel
        return completed(self.template, self.language, self.per_panel, with_notes, self.context is not None)

    @property
    def marks_figures(self) -> bool:
        """Letters are drawn only if the prompt says what they mean."""
        return self.knows_cast and not self.per_panel and "cast_note" in uses(self.whole_template)

    @property
    def shows_previous(self) -> bool:
        return not uses(self.whole_template).isdisjoint({"previous", "previous_note"})

    @property
    def sampling(self) -> dict[str, Any]:
        return self.model_dump(include={"temperature", "reasoning_effort"}, exclude_none=True)


def settle(stored: dict[str, Any], given: dict[str, Any]) -> Settings:
    """The stored settings, overridden by the options that were given. Its "prompt" and "fields" name files."""
    merged = {**stored, **given}
    if "fields" in given:
        merged["fields"] = fields_file.read(given["fields"])
    if given.get("prompt", NUMBERED) not in (NUMBERED, PAPER):
        merged["prompt"] = OWN
    try:
        settings = Settings.model_validate(merged)
    except ValidationError as error:
        raise UsageError(f"The set cannot have these settings ({first_fault(error)}).") from None
    if settings.per_panel and settings.prompt == PAPER:
        raise UsageError("--prompt paper asks for a whole page at once. Leave out either it or --per-panel.")
    if settings.per_panel and (settings.fields or settings.translate):
        raise UsageError("--fields and --translate need a reply in JSON. Leave out either them or --per-panel.")
    template = settings.template
    if settings.prompt == OWN and "prompt" in given:
        template = _read_template(files.named(given["prompt"]))
    elif not template or (settings.prompt != OWN and _form(settings.model_dump()) != _form(stored)):
        template = built_in("panel" if settings.per_panel else PAPER if settings.prompt == PAPER else NUMBERED)
    edition = settings.edition if template == stored.get("template") else EDITION
    settings = settings.model_copy(update={"template": template, "edition": edition})
    uses(settings.whole_template)  # Raises now, and not at the first page.
    return settings


def differences(old: Settings, new: Settings) -> list[str]:
    lines = [
        f"--{name.replace('_', '-')}: {_shown(value)} before, {_shown(getattr(new, name))} now"
        for name, value in old
        if name not in ("template", "edition") and value != getattr(new, name)
    ]
    if old.template != new.template and not lines:
        changes = difflib.unified_diff(old.template.splitlines(), new.template.splitlines(), lineterm="", n=0)
        lines = ["--prompt: the template differs", *(line for line in list(changes)[2:] if line[0] in "+-")]
    return lines


def _form(settings: dict[str, Any]) -> tuple[str, bool]:
    return settings.get("prompt", NUMBERED), settings.get("per_panel", False)


def _shown(value: object) -> str:
    if isinstance(value, list):
        return "; ".join(each.model_dump_json(exclude_defaults=True) for each in value) or "not set"
    return "not set" if value is None or value is False else "set" if value is True else str(value)


def _read_template(path: Path) -> str:
    if not path.is_file():
        raise UsageError(f"--prompt takes {NUMBERED}, {PAPER} or a template file, and there is no file {path}.")
    text = files.read_typed(path, LONGEST_TEMPLATE)
    if not text.strip():
        raise UsageError(f"{path} is empty. Write the prompt in it.")
    # An editor's unseen changes must not make it another template.
    return unicodedata.normalize("NFC", "\n".join(line.rstrip() for line in text.strip().split("\n")))
