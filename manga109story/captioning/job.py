"""One run on one set: its model, settings and destination, from the options and from what the set remembers."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from manga109story import llm
from manga109story.captioning import batch_records, cast_ledger, cost
from manga109story.captioning.memory import Memory, recall, remember
from manga109story.captioning.options import CaptionOptions, concurrency_and_timeout, prices_and_budget
from manga109story.captioning.questions import PAGE_TOKENS, STORY_TOKENS
from manga109story.captioning.redo import Redo
from manga109story.captioning.settings import Settings, differences, settle
from manga109story.errors import UsageError
from manga109story.llm.address import Address, from_environment, plain_url
from manga109story.llm.budget import Budget, Earlier, is_metered
from manga109story.llm.chat import Model
from manga109story.llm.faults import CUT_OFF
from manga109story.llm.options import ServerOptions
from manga109story.storage import files
from manga109story.workspace import caption_sets
from manga109story.workspace.caption_sets import Caption, CaptionSet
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
    concurrency: int
    timeout: float
    redo: Redo

    @property
    def threads(self) -> int | None:
        """None for a local model, which runs in the main thread."""
        return self.concurrency if self.address else None

    @property
    def folder(self) -> Path:
        return caption_sets.folder(self.workspace, self.name)

    def connect(self) -> Model:
        model = self.model if self.address else self.memory.model_folder or self.model
        return llm.connect(model, self.address, self.timeout)

    def save(self) -> None:
        remember(self.workspace, self.name, self.memory)
        stored, settings = caption_sets.model_set(self.workspace, self.name), self.settings.model_dump()
        if not (stored and self.pinned):
            caption_sets.create(self.workspace, self.name, self.model, settings)
        elif stored.settings.get("max_tokens") != self.settings.max_tokens:
            changed = stored.model_copy(update={"settings": settings}).model_dump_json(indent=2)
            files.write(self.folder / "set.json", changed)

    def budget(self) -> Budget:
        """The set's budget, less what it has used."""
        # A cast's pictures are smaller than pages, so they say nothing of the largest count.
        largest, unmetered = 0, sum(not (each.failure or is_metered(each)) for each in cast_ledger.read(self.folder))
        for reply in cost.paid(self.workspace, self.name):
            largest = max(largest, reply.input_tokens or 0)
            if is_metered(reply):
                continue
            if isinstance(reply, Caption):
                unmetered += 0 if reply.imported else len(reply.panels) + 1 if self.settings.per_panel else 1
            elif reply.text or (reply.batch and CUT_OFF in (reply.failure or "")):
                unmetered += 1  # The failures of direct requests are in the budget's own record.
        spent = cost.spent(self.workspace, self.name).money or 0.0
        in_batches = sum(batch.held for batch in batch_records.open_batches(self.workspace, self.name))
        earlier = Earlier(spent, in_batches, largest, unmetered)
        return Budget(self.memory.budget, self.memory.prices, earlier, cost.unconfirmed_path(self.workspace, self.name))


def plan(workspace: Workspace, name: str, options: CaptionOptions) -> Job:
    stored = caption_sets.model_set(workspace, name)
    pinned = stored is not None and (
        cost.holds_replies(workspace, name) or bool(batch_records.open_batches(workspace, name))
    )
    before = recall(workspace, name)
    was_imported = stored is not None and not pinned and "template" not in stored.settings
    if was_imported and not options.get("model"):
        raise UsageError(f"No model has captioned the set {name!r} yet. Name one with --model.")
    memory, address = _destination(before, options)
    model, folder = _model(stored, options.get("model"), memory)
    # Naming a model for a set that holds nothing starts it afresh.
    inherited = stored.settings if stored and (pinned or not options.get("model")) else {}
    if stored and not inherited and any(isinstance(each, Caption) for each in cost.paid(workspace, name)):
        inherited = {"fields": stored.settings.get("fields", [])}  # Those of its imported captions.
    settings = settle(inherited, _settings_given(options))
    if settings.context == name:
        raise UsageError("--context takes another set, since a page must not wait for the one before it.")
    if settings.context is not None:
        caption_sets.check_exists(workspace, settings.context)
    if stored and pinned:
        _check_unchanged(stored, model, settings, before.model_folder, folder)
    batch = options.get("batch")
    if batch is None:
        batch = memory.batch and not memory.local and (pinned or not options.get("model"))
    if batch and (memory.local or settings.per_panel):
        raise UsageError("--batch sends whole pages to a server. It goes with neither --local nor --per-panel.")
    if memory.local and settings.reasoning_effort:
        raise UsageError("--reasoning-effort is for a model behind a server. Leave it out with --local.")
    prices, budget = prices_and_budget(options, memory.prices, memory.budget)
    memory = memory.model_copy(update={"model_folder": folder, "batch": batch, "prices": prices, "budget": budget})
    concurrency, timeout = concurrency_and_timeout(options)
    return Job(workspace, name, model, settings, memory, address, pinned, concurrency, timeout, Redo(workspace, name))


def _settings_given(options: CaptionOptions) -> dict[str, Any]:
    given = {key: value for key, value in options.items() if key in Settings.model_fields and value is not None}
    given = {key: value for key, value in given.items() if value is not False}  # A switch that was not given.
    if "prompt" in given:
        given["prompt"] = str(given["prompt"])
    if language := options.get("language"):
        given["language"] = files.as_text(language)
    return given


def _destination(memory: Memory, options: ServerOptions) -> tuple[Memory, Address | None]:
    """An option decides; then the set's own address, so that a stray OPENAI_BASE_URL cannot divert its pages."""
    base_url = options.get("base_url")
    local = options.get("local") or (memory.local and not base_url)
    by_variable = not base_url and not local and (memory.from_environment or memory.base_url is None)
    if not base_url and not local:
        variable = from_environment()
        # The variable may hold credentials for the remembered address, which holds none.
        follows = variable and (by_variable or plain_url(variable) == memory.base_url)
        base_url = None if follows else memory.base_url
    # A key that was named for one server is not offered to another.
    same = plain_url(base_url or from_environment() or "") == memory.base_url
    key = options.get("api_key_env") or (memory.api_key_env if same else None)
    address = llm.destination(base_url, local, key)
    changes = {
        "local": local,
        "base_url": address.url if address else None,
        "from_environment": by_variable,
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
    before = settle(stored.settings, {})
    limit = before.max_tokens or (STORY_TOKENS if before.per_panel else PAGE_TOKENS)
    if (settings.max_tokens or 0) > limit:  # It may rise, or pages that were cut off could never be finished.
        before = before.model_copy(update={"max_tokens": settings.max_tokens})
    found = differences(before, settings)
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
