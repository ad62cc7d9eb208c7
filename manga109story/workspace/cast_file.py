"""The YAML file of one book's cast, which both people and commands write. See docs/cast.md."""

import json
import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal, Self

from manga109story.errors import Manga109StoryError
from manga109story.storage import files

Source = Literal["dictionary", "model", "pack", "person"]
WRITERS: tuple[Source, ...] = ("dictionary", "model", "pack")
KEYS = ("name", "id", "english", "look", "by")
LONGEST = 1_000_000  # Characters. A cast of 100 takes 20,000.
DEEPEST = 8  # Lists within lists. A cast is one, and the parser's time grows with the square of the depth.
HEADER = (
    "# Change `english` and `look` as you like, then run `manga109story link`. No command replaces what you type.",
    "# Leave `name`, `id` and `by` as they are.",
)
# YAML refuses these, or reads them as line breaks.
UNPRINTABLE = re.compile("[\x7f-\x9f\u2028\u2029\ud800-\udfff\ufeff\ufffe\uffff]")


@dataclass(frozen=True)
class Member:
    """One character of a cast."""

    name: str = ""
    id: str = ""
    """The source's. Empty for a speaker who is in no panel."""
    english: str = ""
    look: str = ""
    by: str = ""
    """What last wrote the entry, with digests of the name and look that it gave. Any other value is a person's."""
    comments: tuple[str, ...] = ()

    @property
    def writer(self) -> Source:
        return next((each for each in WRITERS if self.by.split()[:1] == [each]), "person")

    @property
    def english_by(self) -> Source:
        if not self.english:
            return "dictionary"
        return self.writer if self.by.split()[1:2] == [_digest(self.english)] else "person"

    @property
    def look_by(self) -> Source | None:
        if not self.look:
            return None
        return self.writer if self.by.split()[2:3] == [_digest(self.look)] else "person"

    @property
    def lacks_look(self) -> bool:
        """False also where a person has emptied a model's look, which is then not paid for again."""
        return not self.look and self.writer != "model"

    @property
    def is_worth_keeping(self) -> bool:
        """Whether it holds anything that the dictionary could not give again."""
        return self.english_by != "dictionary" or bool(self.look or self.comments)

    def given(self, writer: Source, english: str, look: str) -> Self:
        """With a command's name and look, except where a person has typed one."""
        new_english = None if self.english_by == "person" else english
        new_look = None if self.look_by == "person" else look
        by = f"{writer} {_digest(new_english)} {_digest(new_look)}"
        return replace(self, english=new_english or self.english, look=new_look or self.look, by=by)

    def renamed(self, english: str) -> Self:
        """With another spelling of its name, from the same writer."""
        if self.english_by == "person":
            return replace(self, english=english)
        return self.given("dictionary" if self.writer == "person" else self.writer, english, self.look)


def _digest(value: str | None) -> str:
    return files.digest(value)[:6]


def read(path: Path) -> tuple[list[Member], tuple[str, ...]]:
    """The entries, and the comments after the last. A missing file has neither."""
    if not path.exists():
        return [], ()
    import yaml

    try:
        text = files.read_typed(path, LONGEST).replace("\N{NO-BREAK SPACE}", " ")
    except Manga109StoryError as error:  # Not a fault of the command's arguments.
        raise Manga109StoryError(str(error)) from None
    try:
        events = yaml.parse(text, getattr(yaml, "CBaseLoader", yaml.BaseLoader))
        entries = list(_entries(path, events))
    except yaml.YAMLError as error:
        mark = getattr(error, "context_mark", None) or getattr(error, "problem_mark", None)
        cause = getattr(error, "problem", None) or getattr(error, "reason", "")
        advice = "Indent with spaces, and put each value in double quotes"
        raise _fault(path, mark, f"this is not YAML ({cause}). {advice}") from None
    comments = _comments(text, [scalar for entry in entries for pair in entry.values() for scalar in pair], entries)
    members = [
        Member(**{key: _value(value) for key, (_, value) in entry.items()}, comments=tuple(own))
        for entry, own in zip(entries, comments, strict=False)
    ]
    return members, tuple(comments[-1])


def write(path: Path, members: Iterable[Member], last_comments: Iterable[str] = ()) -> None:
    blocks = ["\n".join(HEADER)]
    for member in members:
        fields = "\n  ".join(f"{key}: {_quoted(getattr(member, key))}" for key in KEYS)
        blocks.append("\n".join([*member.comments, f"- {fields}"]))
    files.write(path.resolve(), "\n\n".join([*blocks, *last_comments]) + "\n", synced=True)


def _quoted(value: str) -> str:
    return UNPRINTABLE.sub(lambda found: f"\\u{ord(found[0]):04x}", json.dumps(value, ensure_ascii=False))


def _entries(path: Path, events: Iterator[Any]) -> Iterator[dict[str, tuple[Any, Any]]]:
    """Each entry's key and value events, by key. Events keep `No` and `007` as text, and know their lines."""
    import yaml

    form = "a cast is a list of entries, each starting with `- name:` and with one text after each key"
    depth = 0
    for event in events:
        depth += isinstance(event, yaml.SequenceStartEvent) - isinstance(event, yaml.SequenceEndEvent)
        if depth > DEEPEST:
            raise _fault(path, event.start_mark, f"{form}. Take the entries out of the inner lists")
        if isinstance(event, yaml.MappingStartEvent):
            entry: dict[str, tuple[Any, Any]] = {}
            while not isinstance(key := next(events), yaml.MappingEndEvent):
                if not (isinstance(key, yaml.ScalarEvent) and isinstance(value := next(events), yaml.ScalarEvent)):
                    raise _fault(path, key.start_mark, f"{form}. Put a text with brackets in double quotes")
                name = key.value.strip().lower()
                if name not in KEYS:
                    raise _fault(path, key.start_mark, f"{key.value[:40]!r} is none of {', '.join(KEYS)}. Correct it")
                if name in entry:
                    raise _fault(path, key.start_mark, f"this entry has `{name}` twice. Keep one")
                entry[name] = key, value
            if not entry.keys() & {"name", "id"}:
                raise _fault(path, event.start_mark, "this entry does not say who it is. Add its `name`")
            yield entry
        elif isinstance(event, yaml.AliasEvent) or (isinstance(event, yaml.ScalarEvent) and event.value):
            raise _fault(path, event.start_mark, f"{form}. Start a comment with #")


def _value(scalar: Any) -> str:
    return "" if not scalar.style and scalar.value in ("null", "~") else " ".join(scalar.value.split())


def _comments(text: str, scalars: list[Any], entries: list[dict[str, tuple[Any, Any]]]) -> list[list[str]]:
    """For each entry, the comments above and within it. Then those after the last."""
    numbered = enumerate(re.split("[\n\x85\u2028\u2029]", text))
    lines = {number: list(line) for number, line in numbered if "#" in line and line not in HEADER}
    for scalar in scalars:  # A # within a value starts no comment.
        start, end = scalar.start_mark, scalar.end_mark
        for number in filter(lines.__contains__, range(start.line, end.line + 1)):
            line = lines[number]
            left, right = start.column if number == start.line else 0, end.column if number == end.line else len(line)
            line[left:right] = " " * (right - left)
    ends = [max(value.start_mark.line for _, value in entry.values()) for entry in entries]
    found: list[list[str]] = [[] for _ in range(len(entries) + 1)]
    for number, line in lines.items():
        if "#" in line:
            found[bisect_left(ends, number)].append("".join(line[line.index("#") :]).rstrip())
    return found


def _fault(path: Path, mark: Any, cause: str) -> Manga109StoryError:
    return Manga109StoryError(f"{path}{f', line {mark.line + 1}' if mark else ''}: {cause}.")
