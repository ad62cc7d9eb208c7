"""Naming a piece of the toolkit's code, so that what it derived is reused for as long as that code stays the same."""

import re
from functools import cache
from pathlib import Path

from manga109story.storage.files import digest

ROOT = Path(__file__).parents[2]
IMPORT = re.compile(r"^ *from (manga109story[\w.]*) import (\([^)]*|.*)|^ *import (manga109story[\w.]*)", re.MULTILINE)
# Docstrings and comments on lines of their own. Parsing the modules would take as long as the rest of `status`.
LONG_STRING = r'"{3}(?:[^"]+|"(?!""))*+"{3}'
PROSE = re.compile(rf"^ *(?:{LONG_STRING}|#.*)? *\n|(?P<value>{LONG_STRING}|'''[\s\S]*?''')", re.MULTILINE)


@cache
def code_digest(*modules: str, without: tuple[str, ...] = ()) -> str:
    """Changes with the code of these modules, and of all that they import from the toolkit, but not with its prose."""
    code: dict[str, str] = {}
    waiting = list(modules)
    while waiting:
        name = waiting.pop()
        if name not in code and name not in without:
            code[name], imports = _read(name)
            waiting += imports
    return digest({name: text for name, text in code.items() if text})


@cache
def _read(module: str) -> tuple[str, list[str]]:
    """A module's code, and the names that it imports. A name that is no module of the toolkit has neither."""
    path = ROOT.joinpath(*module.split("."))
    path = path / "__init__.py" if path.is_dir() else path.with_suffix(".py")
    if not path.is_file():
        return "", []
    code = PROSE.sub(r"\g<value>", path.read_text("utf-8"))
    imports = []
    for package, names, whole in IMPORT.findall(code):
        imports += [whole] if whole else [package, *(f"{package}.{name}" for name in re.findall(r"\w+", names))]
    return digest(code), imports
