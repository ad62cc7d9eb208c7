"""Turning functions into a command line. Only the chosen command's module is imported, so start-up is quick."""

import atexit
import gc
import io
import os
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from importlib import import_module
from itertools import takewhile
from pathlib import Path
from typing import Any, NamedTuple, get_args

from manga109story.errors import Manga109StoryError, UsageError, is_disk_full

DONE, FAILED, WRONG_USAGE, SOME_FAILED, INTERRUPTED = 0, 1, 2, 3, 130
YOUNG_OBJECTS = 50_000  # Between collections. The default scans modules and records over and over, and frees nothing.
EXTRAS = {  # The extra that brings each optional module.
    **dict.fromkeys(("torch", "transformers", "accelerate", "safetensors"), "local"),
    **dict.fromkeys(
        ("diffusers", "einops", "tensorboard", "budoux", "fontTools", "json5", "peft", "pylopdf_fonts_jp"), "model"
    ),
}


class Command(NamedTuple):
    module: str
    summary: str


def function(commands: Mapping[str, Command], name: str) -> Callable[..., Any]:
    return getattr(import_module(commands[name].module), name.replace("-", "_"))


@contextmanager
def seldom_collecting() -> Iterator[None]:
    """For a function that holds a whole dataset's records, and would else be three times as slow in a user's script."""
    before = gc.get_threshold()
    gc.set_threshold(before[0] and YOUNG_OBJECTS)  # Zero means that the user turned collection off.
    try:
        yield
    finally:
        gc.set_threshold(*before)


def run(program: str, commands: Mapping[str, Command], arguments: list[str] | None = None) -> int:
    """Call the function that the arguments name, print its result and return the exit status.

    A result with a non-empty `failures` attribute gives status 3.
    """
    if arguments is None:  # The process is ours.
        gc.set_threshold(YOUNG_OBJECTS)
        os.environ.setdefault("TQDM_DELAY", "3")  # Libraries draw a bar for each model that they load, however quickly.
        atexit.register(gc.freeze)  # Collecting torch's objects on the way out takes most of a second.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # Japanese must not crash a console that cannot show it.
    name, *rest = (sys.argv[1:] if arguments is None else arguments) or [""]
    if name == "--version":
        from importlib.metadata import version

        print(program, version("manga109story"))
        return DONE
    if name not in commands:
        asked = name in ("-h", "--help")
        listing = "\n".join(f"  {each:<17}{command.summary}" for each, command in commands.items())
        usage = f"usage: {program} COMMAND ...\n\n{listing}\n\nSee `{program} COMMAND --help` for its options."
        print(usage, file=sys.stdout if asked else sys.stderr)
        return DONE if asked else WRONG_USAGE
    try:
        _check_repeats(rest)
        result = _call(function(commands, name), f"{program} {name}", rest)
    except (Manga109StoryError, OSError) as error:
        print(f"{program}: {_full_disk(error) if is_disk_full(error) else error}", file=sys.stderr)
        return WRONG_USAGE if isinstance(error, UsageError) else FAILED
    except ModuleNotFoundError as error:
        if error.name not in EXTRAS:
            raise
        extra = "model" if program == "mangadiffusion" else EXTRAS[error.name]
        print(f'{program}: this needs {error.name}. In the checkout, run: pip install ".[{extra}]"', file=sys.stderr)
        return FAILED
    except MemoryError:
        print(f"{program}: out of memory. Free some, or lower --workers if the command has it.", file=sys.stderr)
        return FAILED
    except KeyboardInterrupt:
        print(f"{program}: interrupted. Run the same command again to go on.", file=sys.stderr)
        return INTERRUPTED
    if result is not None:
        print(result)
    return SOME_FAILED if getattr(result, "failures", None) else DONE


def _full_disk(error: Any) -> str:
    disk = f"The disk that holds {error.filename}" if error.filename else "A disk"
    return f"{disk} is full ({error.strerror}). Free some space, and run the same command again to go on."


def _check_repeats(arguments: list[str]) -> None:
    """Refuse an option that is given values twice, of which the parser would silently keep the last."""
    options = list(takewhile(lambda word: word != "--", arguments))
    seen = set()
    for word, following in zip(options, [*options[1:], "--"], strict=False):
        if word.startswith("--") and ("=" in word or not following.startswith("--")):
            name = word.partition("=")[0].replace("_", "-")
            if name in seen:
                raise UsageError(
                    f"{name} is given twice. Give it once. If it takes several values, list them after it."
                )
            seen.add(name)


def _call(command: Callable[..., Any], title: str, arguments: list[str]) -> Any:
    import tyro
    from tyro.constructors import ConstructorRegistry, PrimitiveConstructorSpec

    # A path stays the text that was typed, since `Path` would fold the two slashes of a URL into one.
    as_typed = PrimitiveConstructorSpec[Any](1, "PATH", "".join, lambda _: True, lambda path: [str(path)])
    registry = ConstructorRegistry()
    registry.primitive_rule(lambda field: as_typed if {Path, str} <= set(get_args(field.type)) else None)
    # None means that an option was not given, so it is not offered as a value.
    config = [tyro.conf.DisallowNone, tyro.conf.PositionalMetavarFromFieldName]
    return tyro.cli(command, prog=title, args=arguments, config=config, registry=registry)
