"""The file of `--fields`: YAML or JSON that declares extra fields for a panel or a page. See docs/captioning.md."""

import unicodedata
from pathlib import Path
from typing import Any

import yaml
from pydantic import ValidationError

from manga109story.errors import UsageError, first_fault
from manga109story.storage import files
from manga109story.workspace.extra_fields import MOST_FIELDS, TYPES, ExtraField

LONGEST = 50_000  # Characters.
EXAMPLE = "It should look like this:\npanel:\n  shot: [close-up, medium, long]\npage:\n  indoors: boolean"
OTHER_SPELLINGS = {"str": "string", "text": "string", "int": "integer", "float": "number", "bool": "boolean"}


class _Loader(yaml.BaseLoader):
    """Every value stays text, so that the choices `yes` and `no` are no booleans."""

    def construct_scalar(self, node: Any) -> str:
        return files.whole_characters(str(super().construct_scalar(node)))

    def construct_mapping(self, node: Any, deep: bool = False) -> dict[Any, Any]:
        mapping = super().construct_mapping(node, deep)
        if len(mapping) < len(node.value):
            raise yaml.MarkedYAMLError(
                problem="a name is given twice in what starts here", problem_mark=node.start_mark
            )
        return mapping


def read(file: Path | str) -> list[ExtraField]:
    path = files.named(file)
    if not path.is_file():
        raise UsageError(f"--fields takes a file, and there is no file {path}.")
    groups = _parsed(path)
    if not isinstance(groups, dict) or not groups:
        raise UsageError(f"{path} declares no field. {EXAMPLE}")
    fields = []
    for group, declared in groups.items():
        per = group.strip().lower().removesuffix("s")
        if per not in ("panel", "page") or not isinstance(declared or {}, dict):
            raise UsageError(f"{path}: {group!r} is not `panel` or `page` with fields under it. {EXAMPLE}")
        fields += [_field(path, per, name.strip(), details) for name, details in (declared or {}).items()]
    if not 1 <= len(fields) <= MOST_FIELDS:
        raise UsageError(f"{path} declares {len(fields)} fields. Declare from 1 to {MOST_FIELDS}.")
    if sum(len(text) for field in fields for text in (field.description, *field.choices)) > LONGEST:
        raise UsageError(f"{path} has over {LONGEST:,} characters once its aliases are written out. Shorten it.")
    names = [field.name.lower() for field in fields]
    if repeated := next((name for name in names if names.count(name) > 1), None):
        raise UsageError(f"{path} declares {repeated!r} twice. A panel's row has the page's fields too, so rename one.")
    return fields


def _parsed(path: Path) -> Any:
    text = unicodedata.normalize("NFC", files.read_typed(path, LONGEST)).expandtabs(4).replace("\xa0", " ")
    try:
        return yaml.load(text, _Loader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise UsageError(f"{path}, line {line}: {error.problem}. {EXAMPLE}") from None
    except (yaml.YAMLError, RecursionError, ValueError, OverflowError):  # The last two are for an escape past Unicode.
        raise UsageError(f"{path} is not YAML or JSON. {EXAMPLE}") from None


def _field(path: Path, per: str, name: str, details: Any) -> ExtraField:
    """`details` is a type, a list of choices, or a mapping of `type`, `choices` and `description`."""
    if not isinstance(details, dict):
        details = {"choices" if isinstance(details, list) else "type": details}
    details = {key.strip().lower(): value for key, value in details.items()}
    kind = details.get("type") or "string"
    kind = OTHER_SPELLINGS.get(kind.strip().lower(), kind.strip().lower()) if isinstance(kind, str) else ""
    if kind not in TYPES:
        raise UsageError(f"{path}: the type of {name!r} must be one of {', '.join(TYPES)}. Put choices in [brackets].")
    try:
        return ExtraField.model_validate(details | {"name": name, "per": per, "type": kind})
    except ValidationError as error:
        cause = first_fault(error).removeprefix("Value error, ")
        cause = "a name is letters, digits and underscores, as in shot_type" if cause.startswith("name:") else cause
        raise UsageError(f"{path}: the field {name!r} cannot be declared ({cause}).") from None
