"""The manual's pages that are derived from signatures and docstrings: docs/commands.md and docs/api.md."""

import inspect
import re
import textwrap
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from pkgutil import resolve_name
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, NamedTuple, Union, Unpack, get_args, get_origin, get_type_hints

import docstring_parser

import manga109story
import reference_model
from manga109story.cli.runner import Command, function

PROGRAMS = {"manga109story": manga109story, "mangadiffusion": reference_model}
FUNCTIONS = (  # Those that are no command.
    "manga109story.load",
    "manga109story.picture.draw_row",
    "manga109story.annotate.bubbles.find_bubbles",
    "manga109story.shard_format.read_manifest",
    "manga109story.shard_format.locate",
)
METHODS = ("from_pretrained", "__call__", "draw", "draw_pages", "redraw", "save_pretrained", "push_to_hub")
PLACEHOLDERS = {Path: "PATH", int: "N", float: "X", str: "TEXT"}
WRITTEN_BY = "<!-- Written by `python -m scripts.write_reference`. To change it, edit the docstrings. -->"
UNFORMATTED = "<!-- fmt: off -->"  # Or ruff would format the signatures that read as calls.
COMMANDS_INTRO = """\
`PROGRAM COMMAND --help` prints the same options. Each command is also a [Python function](api.md).

Every command of `manga109story` but `example` also takes `--workspace PATH`. Without it, the workspace is
`$MANGA109STORY_WORKSPACE`, or else [the nearest one](loading.md#load-from-another-folder).

| exit status | meaning |
|---|---|
| 0 | Done. |
| 1 | Failed. What was stored before is as it was. |
| 2 | Wrong usage. |
| 3 | Done, but some pages failed. The report names them. |
| 130 | Interrupted. The same command goes on. |"""
API_INTRO = """\
Each [command](commands.md) is the function of its name, and `--test-books A B` is `test_books=["A", "B"]`. Printing the
result gives the command's report. A fault in the input raises `manga109story.errors.Manga109StoryError`.

```python
import manga109story

print(manga109story.build("books", test_books=["LostHat"]))
```"""


class Option(NamedTuple):
    usage: str
    """As it is typed: `FOLDER`, or `--workers N`."""
    meaning: str
    required: bool


def outdated(root: Path) -> dict[Path, str]:
    """The reference pages of a checkout that differ from the code, each with its right text."""
    blocks = {root / "docs" / "commands.md": _commands_page(), root / "docs" / "api.md": _api_page()}
    wanted = {path: "\n\n".join(filter(None, each)) + "\n" for path, each in blocks.items()}
    return {path: text for path, text in wanted.items() if not path.exists() or path.read_text("utf-8") != text}


def options(command: Callable[..., Any]) -> Iterator[Option]:
    """A command's arguments and flags. A `**group: Unpack[...]` gives a flag for each of its keys."""
    described = _described(command)
    for parameter in inspect.signature(command).parameters.values():
        if get_origin(parameter.annotation) is Unpack:
            for name, hint in get_type_hints(get_args(parameter.annotation)[0], include_extras=True).items():
                yield _option(inspect.Parameter(name, parameter.KEYWORD_ONLY, default=None, annotation=hint), "")
        else:
            yield _option(parameter, described.get(parameter.name, ""))


def _option(parameter: inspect.Parameter, meaning: str) -> Option:
    kinds, default, flag = _kinds(parameter.annotation), parameter.default, parameter.name.replace("_", "-")
    meaning = _setting(parameter, "help") or meaning
    choices = _choices(parameter)
    if parameter.kind in (parameter.POSITIONAL_ONLY, parameter.VAR_POSITIONAL):
        several = parameter.kind is parameter.VAR_POSITIONAL or list in map(get_origin, kinds)
        name = parameter.name.upper() + "..." * several
        meaning += _one_of(choices)
        return Option(name if default is parameter.empty else f"[{name}]", _prose(meaning), required=True)
    if bool not in kinds:
        usage = f"--{flag} {_setting(parameter, 'metavar') or '|'.join(choices) or _placeholder(kinds)}"
        meaning += "" if default in (None, (), parameter.empty) else f" Default: `{default}`."
    elif NoneType in kinds or default is True:
        usage = f"--{flag}, --no-{flag}"
        meaning += " On by default." if default else ""
    else:
        usage = f"--{flag}"
    meaning += f" {_setting(parameter, 'help_behavior_hint') or ''}"
    return Option(usage, _prose(meaning), required=default is parameter.empty)


def _kinds(hint: Any) -> list[Any]:
    """The types that a hint allows, without its unions and annotations."""
    if get_origin(hint) is Annotated:
        return _kinds(get_args(hint)[0])
    if get_origin(hint) in (Union, UnionType):
        return [kind for each in get_args(hint) for kind in _kinds(each)]
    return [hint]


def _choices(parameter: inspect.Parameter) -> list[str]:
    literals = (kind for kind in _kinds(parameter.annotation) if get_origin(kind) is Literal)
    return [str(value) for kind in literals for value in get_args(kind)]


def _one_of(choices: list[str]) -> str:
    return f" One of {', '.join(f'`{each}`' for each in choices)}." if choices else ""


def _placeholder(kinds: list[Any]) -> str:
    if items := get_args(kinds[0]):
        each = [_placeholder(_kinds(item)) for item in items if item is not ...]
        return " ".join(each) if len(each) > 1 else f"{each[0]}..."
    return next(word for kind, word in PLACEHOLDERS.items() if kind in kinds)


def _setting(parameter: inspect.Parameter, name: str) -> Any:
    """What a `tyro.conf.arg` in the parameter's annotation sets."""
    values = (getattr(each, name, None) for each in getattr(parameter.annotation, "__metadata__", ()))
    return next(filter(None, values), None)


def _described(documented: Any) -> dict[str, str]:
    return {each.arg_name: each.description or "" for each in _docstring(documented).params}


def _docstring(documented: Any) -> docstring_parser.Docstring:
    return docstring_parser.parse(inspect.getdoc(documented) or "", docstring_parser.Style.GOOGLE)


def _summary(documented: Any) -> str:
    docstring = _docstring(documented)
    return _prose(f"{docstring.short_description or ''} {docstring.long_description or ''}")


def _prose(text: str) -> str:
    """Help text as Markdown: pages become links, and flags, variables and addresses become code."""
    literal = r"`[^`]*`|--[a-z][a-z-]*|\$[A-Z][A-Z0-9_]*|\b(?:https?|hf)://\S*\w|\{.*\}"
    text = re.sub(literal, lambda found: f"`{found[0].strip('`')}`", " ".join(text.split()))
    return re.sub(r"docs/([\w-]+\.md)", r"[\1](\1)", text)


def _table(head: str, rows: list[tuple[str, str]]) -> str:
    lines = [f"| {name} | {meaning} |" for name, meaning in rows]
    return "\n".join([f"| {head} | meaning |", "|---|---|", *lines]) if rows else ""


def _commands_page() -> Iterator[str]:
    yield from ("# Commands", WRITTEN_BY, COMMANDS_INTRO)
    for program, package in PROGRAMS.items():
        commands: Mapping[str, Command] = package.COMMANDS
        yield f"## {program}"
        yield _table("command", [(f"[`{name}`](#{program}-{name})", each.summary) for name, each in commands.items()])
        for name in commands:
            command = function(commands, name)
            found = [each for each in options(command) if each.usage != "--workspace PATH"]  # The page's top has it.
            usage = " ".join([program, name, *(each.usage for each in found if each.required), "[OPTIONS]"])
            yield from (f"### {program} {name}", f"```text\n{usage}\n```", _summary(command))
            # A bar would end the cell on a git host, and its escape would show on the site.
            cells = [" or ".join(f"`{part}`" for part in re.split(r"\||, ", each.usage)) for each in found]
            yield _table("option", [(cell, each.meaning) for cell, each in zip(cells, found, strict=True)])


def _api_page() -> Iterator[str]:
    yield from ("# Python API", WRITTEN_BY, UNFORMATTED, API_INTRO, "## Reading the dataset")
    for name in FUNCTIONS:
        yield from _entry(name.rpartition(".")[2], name, resolve_name(name))
    yield from ("## The model", "```python\nfrom reference_model import MangaDiffusion\n```")
    for name in METHODS:
        method = getattr(reference_model.MangaDiffusion, name)
        owner = "MangaDiffusion" if inspect.ismethod(method) else "pipeline"
        yield from _entry(
            name.replace("__call__", "Calling a pipeline"), f"{owner}.{name}".removesuffix(".__call__"), method
        )
    yield from ("## The commands as functions", "Each heading links to the meaning of its arguments.")
    for program, package in PROGRAMS.items():
        for name in package.COMMANDS:
            command = function(package.COMMANDS, name)
            title = f"{package.__name__}.{name.replace('-', '_')}"
            yield from (f"### [{title}](commands.md#{program}-{name})", _signature(title, command))


def _entry(heading: str, name: str, documented: Callable[..., Any]) -> Iterator[str]:
    yield from (f"### {heading}", _signature(name, documented), _summary(documented))
    parameters = inspect.signature(documented).parameters
    meanings = {key: text + _one_of(_choices(parameters[key])) for key, text in _described(documented).items()}
    yield _table("argument", [(f"`{key}`", _prose(text)) for key, text in meanings.items()])


def _signature(name: str, documented: Callable[..., Any]) -> str:
    parameters = inspect.signature(documented).parameters.values()
    bare = inspect.Signature([each.replace(annotation=each.empty) for each in parameters if each.name != "self"])
    text = textwrap.fill(f"{name}{bare}", 88, subsequent_indent="    ", break_on_hyphens=False)
    return f"```python\n{text}\n```"
