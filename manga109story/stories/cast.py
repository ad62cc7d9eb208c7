"""A story's characters, and the YAML file in which a user gives their names, looks and pictures."""

import io
import unicodedata
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import Any, Self

from PIL import Image
from pydantic import BaseModel, ConfigDict

from manga109story.errors import Damaged, UsageError
from manga109story.storage import files
from manga109story.stories.generator import Figure
from manga109story.stories.pictures import decode_picture

LONGEST_FILE = 200_000  # Characters. A workspace's cast of 100 takes 20,000.
MOST_MEMBERS = 300
LONGEST_NAME, LONGEST_LOOK, MOST_ALIASES = 60, 1000, 20
LONGEST_SIDE = 512  # Of a picture as it is kept. No model here looks at more.
BLANK = 245  # A margin that is this pale is cut off, so that the character fills the picture.
KEYS = {"name": "name", "english": "english", "aliases": "aliases", "look": "look", "picture": "picture"}
KEYS |= {"alias": "aliases", "looks": "look", "description": "look", "image": "picture", "id": "id", "by": "by"}
FORM = "Write each character as `- name: Ruby`, with `look:` and `picture:` below the name"


class Member(BaseModel):
    """A character. A page's record holds these, so that it can be redrawn without the cast's files."""

    model_config = ConfigDict(frozen=True, ser_json_bytes="base64", val_json_bytes="base64")

    name: str
    aliases: tuple[str, ...] = ()
    look: str | None = None
    picture: bytes | None = None
    """A JPEG, with none of its file's camera data."""

    @property
    def names(self) -> tuple[str, ...]:
        return self.name, *self.aliases

    @classmethod
    def of(cls, figure: Figure) -> Self:
        return cls(name=figure.name, look=figure.look, picture=_jpeg(figure.picture) if figure.picture else None)

    def image(self) -> Image.Image | None:
        if not self.picture:
            return None
        try:
            return _cached_picture(self.picture)
        except Damaged as cause:
            raise UsageError(f"The recorded picture of {self.name} is unusable, since {cause}. Give --cast.") from None


def folded(name: str) -> str:
    """One spelling for RUBY and Ruby, and for both widths of kana."""
    return unicodedata.normalize("NFKC", name).casefold()


def read_cast(name: Path | str) -> list[Member]:
    """A list of entries, as in a workspace's cast, or a mapping from names to entries, looks or pictures."""
    import yaml

    from manga109story.stories.inputs import read_text

    path = files.named(name)
    try:
        root: Any = yaml.compose(read_text(path, LONGEST_FILE), yaml.BaseLoader)  # `No` and `007` stay text.
    except (yaml.YAMLError, RecursionError, ValueError, OverflowError) as error:
        cause = getattr(error, "problem", None) or getattr(error, "reason", "an escape is wrong, or it is too deep")
        advice = "Indent with spaces, and put a text that holds a colon in single quotes"
        raise _fault(path, getattr(error, "problem_mark", None), f"this is not YAML ({cause}). {advice}") from None
    headings = [str(key.value).lower() for key, _ in root.value] if root and root.id == "mapping" else []
    if headings in (["cast"], ["characters"]):
        root = root.value[0][1]
    if not root or root.id == "scalar" or not root.value:
        raise _fault(path, None, f"this lists no characters. {FORM}")
    nodes = root.value if root.id == "sequence" else [root]
    entries = list(islice((entry for node in nodes for entry in _entries(path, node)), MOST_MEMBERS + 1))
    if len(entries) > MOST_MEMBERS:
        raise _fault(path, None, f"this has over {MOST_MEMBERS} characters. Keep those of the story")

    members: dict[str, Member] = {}
    for entry in entries:
        member = _member(path, entry)
        if members.setdefault(folded(member.name), member) is not member:
            raise _fault(path, entry["name"].start_mark, f"{member.name} is listed twice. Keep one")
    return list(members.values())


def _entries(path: Path, node: Any) -> list[dict[str, Any]]:
    """The nodes of each character in a part of the file, by key."""
    from manga109story.storage.images import is_image

    if node.id != "mapping" or not node.value:
        return [{"name": node}]
    if any(_text(path, key).lower() in KEYS for key, _ in node.value):
        (name, value), *rest = node.value
        if _text(path, name).lower() not in KEYS and value.value == "":  # `- Ruby:` with its fields not indented.
            return [{"name": name} | _fields(path, rest)]
        return [_fields(path, node.value)]
    entries = []
    for name, value in node.value:
        if value.id == "mapping":
            entries.append({"name": name} | _fields(path, value.value))
        else:
            entries.append({"name": name, "picture" if is_image(_text(path, value)) else "look": value})
    return entries


def _fields(path: Path, pairs: list[Any]) -> dict[str, Any]:
    fields = {}
    for key, value in pairs:
        typed = _text(path, key)
        if typed.lower() not in KEYS:
            raise _fault(path, key.start_mark, f"{typed[:40]!r} is none of name, aliases, look and picture. {FORM}")
        if KEYS[typed.lower()] in fields:
            raise _fault(path, key.start_mark, f"this entry has `{typed}` twice. Start each character with `- `")
        fields[KEYS[typed.lower()]] = value
    return fields


def _member(path: Path, entry: dict[str, Any]) -> Member:
    mark = next(iter(entry.values())).start_mark
    texts = {key: _text(path, node) for key, node in entry.items() if key != "aliases"}
    aliases = []
    if node := entry.get("aliases"):
        typed = [_text(path, each) for each in (node.value[: MOST_ALIASES + 1] if node.id == "sequence" else [node])]
        aliases = [alias.strip() for each in typed for alias in each.replace("、", ",").split(",")]
    # The English name goes first, since an LLM is told to write that one.
    names = list(dict.fromkeys(filter(None, [texts.get("english"), texts.get("name"), *aliases])))
    if not texts.get("name") or any(len(name) > LONGEST_NAME or ":" in folded(name) for name in names):
        raise _fault(path, mark, f"this entry needs a name of at most {LONGEST_NAME} letters and no colon. {FORM}")
    if len(texts.get("look", "")) > LONGEST_LOOK or len(aliases) > MOST_ALIASES:
        raise _fault(path, mark, f"a look has at most {LONGEST_LOOK} letters, and a name {MOST_ALIASES} aliases")
    picture = _picture(path, entry["picture"]) if texts.get("picture") else None
    return Member(name=names[0], aliases=tuple(names[1:]), look=texts.get("look") or None, picture=picture)


def _text(path: Path, node: Any) -> str:
    if node.id != "scalar":
        raise _fault(path, node.start_mark, f"one text belongs here. {FORM}")
    is_null = not node.style and node.value in ("null", "~")
    return "" if is_null else " ".join(files.whole_characters(node.value).split())


def _picture(path: Path, node: Any) -> bytes:
    from manga109story.storage.images import MAX_BYTES

    file = path.parent / files.named(node.value.strip().replace("\\", "/"))
    try:
        if not file.is_file() or file.stat().st_size > MAX_BYTES:
            raise Damaged(f"it is missing, or over {MAX_BYTES // files.MEGABYTE} MB")
        picture = decode_picture(file.read_bytes())
    except (Damaged, OSError) as cause:
        advice = "Name an image file, by its path from the cast's folder"
        raise _fault(path, node.start_mark, f"{file} cannot be used, since {cause}. {advice}") from None
    return _jpeg(picture.crop(picture.point(lambda value: 255 * (value < BLANK)).getbbox()))


_cached_picture = lru_cache(MOST_MEMBERS)(decode_picture)  # One image serves all of a character's panels.


def _jpeg(picture: Image.Image) -> bytes:
    small, file = picture.convert("RGB"), io.BytesIO()
    small.thumbnail((LONGEST_SIDE, LONGEST_SIDE))
    small.save(file, "JPEG", quality=95, subsampling=0)
    return file.getvalue()


def _fault(path: Path, mark: Any, cause: str) -> UsageError:
    return UsageError(f"{path}{f', line {mark.line + 1}' if mark else ''}: {cause}.")
