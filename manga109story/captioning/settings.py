"""What shapes a set's captions. Once a reply is stored, these are fixed. Packs carry them, so none is private."""

import difflib
import unicodedata
from pathlib import Path
from typing import Any

from pydantic import Field, ValidationError

from manga109story.captioning.prompt import DEFAULT_LANGUAGE, built_in, completed
from manga109story.errors import UsageError, first_fault
from manga109story.schema import Record
from manga109story.storage import files

NUMBERED, PAPER, OWN = "numbered", "paper", "own"
LONGEST_TEMPLATE = 50_000  # Characters.


class Settings(Record):
    prompt: str = NUMBERED
    template: str = Field(default="", max_length=LONGEST_TEMPLATE)
    """Stored for a built-in prompt too, so that a later release goes on with the same words."""
    language: str = Field(default=DEFAULT_LANGUAGE, min_length=1)
    per_panel: bool = False
    temperature: float | None = Field(default=None, ge=0, le=2)
    max_tokens: int | None = Field(default=None, ge=1)
    reasoning_effort: str | None = None

    @property
    def sampling(self) -> dict[str, Any]:
        return self.model_dump(include={"temperature", "reasoning_effort"}, exclude_none=True)


def settle(stored: dict[str, Any], given: dict[str, Any]) -> Settings:
    """The stored settings, overridden by the options that were given. `given["prompt"]` may name a file."""
    merged = {**stored, **given}
    if given.get("prompt", NUMBERED) not in (NUMBERED, PAPER):
        merged["prompt"] = OWN
    try:
        settings = Settings.model_validate(merged)
    except ValidationError as error:
        raise UsageError(f"The set cannot have these settings ({first_fault(error)}).") from None
    if settings.per_panel and settings.prompt == PAPER:
        raise UsageError("--prompt paper asks for a whole page at once. Leave out either it or --per-panel.")
    template = settings.template
    if settings.prompt == OWN and "prompt" in given:
        template = _read_template(files.named(given["prompt"]))
    elif not template or (settings.prompt != OWN and _form(settings.model_dump()) != _form(stored)):
        template = built_in("panel" if settings.per_panel else PAPER if settings.prompt == PAPER else NUMBERED)
    completed(template, settings.language, settings.per_panel)  # Raises now, and not at the first page.
    return settings.model_copy(update={"template": template})


def differences(old: Settings, new: Settings) -> list[str]:
    lines = [
        f"--{name.replace('_', '-')}: {_shown(value)} before, {_shown(getattr(new, name))} now"
        for name, value in old
        if name != "template" and value != getattr(new, name)
    ]
    if old.template != new.template and not lines:
        changes = difflib.unified_diff(old.template.splitlines(), new.template.splitlines(), lineterm="", n=0)
        lines = ["--prompt: the template differs", *(line for line in list(changes)[2:] if line[0] in "+-")]
    return lines


def _form(settings: dict[str, Any]) -> tuple[str, bool]:
    return settings.get("prompt", NUMBERED), settings.get("per_panel", False)


def _shown(value: object) -> str:
    return "not set" if value is None or value is False else "set" if value is True else str(value)


def _read_template(path: Path) -> str:
    if not path.is_file():
        raise UsageError(f"--prompt takes {NUMBERED}, {PAPER} or a template file, and there is no file {path}.")
    text = files.read_typed(path, LONGEST_TEMPLATE)
    if not text.strip():
        raise UsageError(f"{path} is empty. Write the prompt in it.")
    # An editor's unseen changes must not make it another template.
    return unicodedata.normalize("NFC", "\n".join(line.rstrip() for line in text.strip().split("\n")))
