"""One run on one set: its model, settings and destination, from the options and from what the set remembers."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from manga109story import llm
from manga109story.captioning import batch_records, cost
from manga109story.captioning.memory import Memory, Prices, recall, remember
from manga109story.captioning.settings import Settings, differences, settle
from manga109story.errors import UsageError
from manga109story.llm.address import Address, from_environment, plain_url
from manga109story.storage import files
from manga109story.workspace import caption_sets
from manga109story.workspace.caption_sets import CaptionSet
from manga109story.workspace.folder import Workspace


@dataclass(frozen=True)
class Job:
    workspace: Workspace
    name: str
    model: str
    settings: Settings
    memory: Memory
    address: Address | None
    """None for a local model."""
    pinned: bool
    """Whether the set holds replies, which fix its model and settings."""

    def save(self) -> None:
        remember(self.workspace, self.name, self.memory)
        if not self.pinned:
            caption_sets.create(self.workspace, self.name, self.model, self.settings.model_dump())


@dataclass(frozen=True)
class Options:
    """The options that a set remembers. None means that one was not given."""

    model: str | None
    settings: dict[str, Any]
    base_url: str | None
    local: bool
    api_key_env: str | None
    batch: bool | None
    input_price: float | None
    output_price: float | None
    budget: float | None


def plan(workspace: Workspace, name: str, options: Options) -> Job:
    stored = caption_sets.model_set(workspace, name)
    pinned = stored is not None and _holds_replies(workspace, name)
    before = recall(workspace, name)
    memory, address = _destination(before, options)
    model, folder = _model(stored, options.model, memory)
    given = {option: value for option, value in options.settings.items() if value is not None}
    # Naming a model for a set that holds nothing starts it afresh.
    inherited = stored.settings if stored and (pinned or not options.model) else {}
    settings = settle(inherited, given)
    if stored and pinned:
        _check_unchanged(stored, model, settings, before.model_folder, folder)
    batch = options.batch
    if batch is None:
        batch = memory.batch and not memory.local and (pinned or not options.model)
    if batch and (memory.local or settings.per_panel):
        raise UsageError("--batch sends whole pages to a server. It goes with neither --local nor --per-panel.")
    if memory.local and settings.reasoning_effort:
        raise UsageError("--reasoning-effort is for a model behind a server. Leave it out with --local.")
    changes = {"model_folder": folder, "batch": batch, **_money(memory, options)}
    return Job(workspace, name, model, settings, memory.model_copy(update=changes), address, pinned)


def _holds_replies(workspace: Workspace, name: str) -> bool:
    usable = (reply for reply in cost.paid(workspace, name) if not getattr(reply, "failure", None))
    return next(usable, None) is not None or bool(batch_records.paths(workspace, name))


def _destination(memory: Memory, options: Options) -> tuple[Memory, Address | None]:
    """An option decides; then the set's own address, so that a stray OPENAI_BASE_URL cannot divert its pages."""
    base_url = options.base_url
    local = options.local or (memory.local and not base_url)
    ambient = not base_url and not local and (memory.from_environment or memory.base_url is None)
    if not base_url and not local:
        variable = from_environment()
        # The variable may hold credentials for the remembered address, which holds none.
        follows = variable and (ambient or plain_url(variable) == memory.base_url)
        base_url = None if follows else memory.base_url
    # A key that was named for one server is not offered to another.
    same = plain_url(base_url or from_environment() or "") == memory.base_url
    key = options.api_key_env or (memory.api_key_env if same else None)
    address = llm.destination(base_url, local, key)
    changes = {
        "local": local,
        "base_url": address.url if address else None,
        "from_environment": ambient,
        "api_key_env": key if address else None,
        "dialect": memory.dialect if same else None,
    }
    return memory.model_copy(update=changes), address


def _model(stored: CaptionSet | None, given: str | None, memory: Memory) -> tuple[str, str | None]:
    """The model's name, and its folder if it has one. Rows and packs get the name alone."""
    if not given:
        if stored is None:
            raise UsageError("A new caption set needs --model.")
        return stored.model, memory.model_folder
    folder = files.named(given)
    if memory.local and folder.is_dir():
        return folder.resolve().name, str(folder.resolve())
    model = files.as_text(given)
    return model, memory.model_folder if stored and stored.model == model else None


def _check_unchanged(stored: CaptionSet, model: str, settings: Settings, was: str | None, folder: str | None) -> None:
    found = differences(settle(stored.settings, {}), settings)
    if model != stored.model:
        found.insert(0, f"--model: {stored.model} before, {model} now")
    elif was and folder != was and Path(was).is_dir():
        found.insert(0, f"--model: {was} before, {folder} now")
    if found:
        listed = "".join(f"\n  {line}" for line in found)
        raise UsageError(
            f"The set {stored.name!r} was written with other settings:{listed}\n"
            "Leave those options out to go on with it, or choose a new name."
        )


def _money(memory: Memory, options: Options) -> dict[str, Any]:
    prices = memory.prices
    if options.input_price is not None and options.output_price is not None:
        prices = Prices(input=options.input_price, output=options.output_price)
        if not (0 <= prices.input < math.inf and 0 <= prices.output < math.inf):
            raise UsageError("--input-price and --output-price must be zero or more.")
    elif options.input_price is not None or options.output_price is not None:
        raise UsageError("Give --input-price and --output-price together.")
    budget = memory.budget if options.budget is None else options.budget
    if budget is not None and not budget >= 0:
        raise UsageError("--budget must be zero or more.")
    if budget is not None and prices is None:
        raise UsageError("--budget needs --input-price and --output-price, the prices of a million tokens.")
    return {"prices": prices, "budget": None if budget == math.inf else budget}
