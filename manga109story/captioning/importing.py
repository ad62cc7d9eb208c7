"""The `import-captions` command. See docs/captioning.md."""

import json
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from manga109story.captioning import batch_records, cost, fields_file, ledger, reply
from manga109story.captioning.batch_records import Ticket
from manga109story.captioning.report import pages
from manga109story.errors import UsageError
from manga109story.language.t5 import readable
from manga109story.llm.chat import Answer
from manga109story.llm.faults import Rejected
from manga109story.llm.json_reply import excerpt
from manga109story.publishing.loader import publish
from manga109story.storage import files
from manga109story.workspace import caption_sets, rows
from manga109story.workspace.caption_sets import Caption
from manga109story.workspace.extra_fields import ExtraField
from manga109story.workspace.folder import Workspace, WorkspaceOption

IMPORTED = "imported"
MOST_BYTES = 256 << 20  # Captions for all of Manga109 take about 40 MB.
LONGEST_LINE = 200_000  # Characters. A page takes about 2,000.
MOST_LINES = 500_000  # Manga109 has 21,000 pages.
KEYS_NAMED = 200  # Enough for the declared fields and a note on the others.
KNOWN_KEYS = {"id", "panels", "story", "flags", "number", "caption"}


@dataclass
class Imported:
    name: str
    file: Path
    imported: int = 0
    unchanged: int = 0
    failures: dict[int, str] = field(default_factory=dict)
    """The reason for each line that was refused, by its number."""
    notes: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        same = f", and {self.unchanged:,} had these captions already" if self.unchanged else ""
        lines = [f"Imported {pages(self.imported)} into {self.name!r}{same}."]
        if self.failures:
            lines.append(f"Left out of {self.file}:")
            lines += [f"  line {number}: {reason}" for number, reason in sorted(self.failures.items())]
        return "\n".join([*lines, *self.notes])


class _Line(NamedTuple):
    number: int
    content: bytes
    """In UTF-8. As text, one emoji would make every character take four bytes."""


def import_captions(
    name: str,
    file: Path | str,
    /,
    *,
    model: str | None = None,
    fields: Path | str | None = None,
    workspace: WorkspaceOption = None,
) -> Imported:
    """Take captions that another pipeline wrote. They are checked like a captioner's replies, and stored as they are.

    Args:
        name: The caption set, which is new or was itself imported.
        file: JSON Lines, each like {"id": PAGE_ID, "panels": [{"number": 1, "caption": "..."}], "story": "..."}.
        model: What wrote them, for the rows' `captioner`.
        fields: A file that declares the extra fields which the lines hold.
    """
    space = Workspace.open(workspace)
    caption_sets.check_name(space, name)
    report = Imported(name, files.named(file))
    with caption_sets.locked(space, name):
        stored = caption_sets.model_set(space, name)
        if cost.holds_replies(space, name) or batch_records.open_batches(space, name):
            raise UsageError(f"The set {name!r} holds captions that were not imported. Import under another name.")
        declared = fields_file.read(fields) if fields else caption_sets.fields(space, name)
        captioner = files.as_text(model) if model else stored.model if stored else IMPORTED
        settings = {"fields": [each.model_dump() for each in declared]} if declared else {}
        for title, captions in _captions(space, report, captioner, declared):
            if not report.imported:
                caption_sets.create(space, name, captioner, settings)
            caption_sets.add(space, name, title, *captions)
            report.imported += len(captions)
    if report.imported or report.unchanged:
        report.notes.append(str(publish(space)))
    return report


def _captions(
    space: Workspace, report: Imported, captioner: str, fields: list[ExtraField]
) -> Iterator[tuple[str, list[Caption]]]:
    """Each book's title and new captions. What is refused goes into the report."""
    lines, keys = _lines_by_page(report)
    unreadable = 0
    for book in space.books():
        stored, captions = caption_sets.stored(space, report.name, book), []
        records = space.records(book)
        included = {page.id: page for page in rows.pages(space, book, records)}
        for record in records:
            accepted: dict[int, Caption] = {}
            for number, content in lines.pop(record.id, []):
                if not (page := included.get(record.id)):
                    report.failures[number] = f"{record.id} was excluded in review"
                    continue
                try:
                    written = reply.read_page(Answer(content.decode()), len(page.panels), fields=fields)
                except Rejected as fault:
                    report.failures[number] = f"{page.id}: {fault}"
                    continue
                accepted[number] = ledger.caption_of(Ticket.of(book, page, 0), written, captioner, imported=True)
            if not accepted:
                continue
            (first, caption), *others = accepted.items()
            for number, other in others:
                if other != caption:
                    report.failures[number] = f"{record.id} has other captions on line {first}, which were taken"
            now = caption_sets.current(included[record.id], stored)
            if now and now.model_copy(update={"time": 0}) == caption:
                report.unchanged += 1
            else:
                captions.append(caption)
            unreadable += sum(not readable(text) for text in caption.panels.values())
        if captions:
            yield book.title, captions
    for page_id, left in lines.items():
        report.failures |= {line.number: f"the dataset has no page {excerpt(page_id)}" for line in left}
    if ignored := sorted(keys - KNOWN_KEYS - {each.name for each in fields}):
        report.notes.append(f"These keys were not stored: {excerpt(', '.join(ignored))}. --fields declares them.")
    if unreadable:
        report.notes.append(f"{unreadable:,} caption(s) hold characters that T5 cannot read, such as Japanese.")


def _lines_by_page(report: Imported) -> tuple[dict[str, list[_Line]], set[str]]:
    """The file's lines by the id that they name, and every key that they use."""
    found: dict[str, list[_Line]] = {}
    keys: set[str] = set()
    for number, text in _lines(report.file):
        try:
            entry = _entry(text)
        except ValueError as error:
            report.failures[number] = str(error)
            continue
        found.setdefault(unicodedata.normalize("NFC", entry["id"]).strip(), []).append(_Line(number, text.encode()))
        if len(keys) < KEYS_NAMED:
            panels = entry["panels"] if isinstance(entry.get("panels"), list) else []
            keys.update(entry, *(panel for panel in panels if isinstance(panel, dict)))
    if not found:
        cause = next((f" (line {number}: {reason})" for number, reason in report.failures.items()), "")
        raise UsageError(f"{report.file} holds no captions{cause}. Write one JSON object on each line.")
    return found, keys


def _lines(path: Path) -> Iterator[tuple[int, str]]:
    if not path.is_file():
        raise UsageError(f"There is no file {path}. Name a file of JSON Lines.")
    if path.stat().st_size > MOST_BYTES:
        raise UsageError(f"{path} is over {MOST_BYTES >> 20} MB. Import it in parts.")
    with path.open("rb") as start:
        encoding = json.detect_encoding(start.read(4))  # JSON names its own.
    with path.open(encoding=encoding, errors="replace") as file:  # A byte that does not fit costs only its line.
        read = partial(file.readline, LONGEST_LINE + 1)
        for number, line in enumerate(iter(read, ""), 1):
            if number > MOST_LINES:
                raise UsageError(f"{path} has over {MOST_LINES:,} lines. Import it in parts.")
            if len(line.removesuffix("\n")) > LONGEST_LINE:
                next((rest for rest in iter(read, "") if rest.endswith("\n")), None)  # Pass over the rest of it.
                yield number, line
            elif line := line.strip().removeprefix("\ufeff"):  # Files that were joined keep their byte order marks.
                yield number, line


def _entry(text: str) -> dict[str, Any]:
    if len(text) > LONGEST_LINE:
        raise ValueError(f"it has over {LONGEST_LINE:,} characters")
    if "\ufffd" in text:
        raise ValueError("it has a damaged character. Save the file in UTF-8")
    try:
        entry = json.loads(text, strict=False)
    except RecursionError:
        raise ValueError("it is nested too deeply") from None
    except json.JSONDecodeError as error:
        raise ValueError(f"it is not JSON ({error.msg.removesuffix(' at')} at column {error.colno})") from None
    except ValueError:
        raise ValueError("it has a number of thousands of digits") from None
    if not isinstance(entry, dict) or not isinstance(entry.get("id"), str):
        raise ValueError('it is not an object with the page\'s "id"')
    return entry
