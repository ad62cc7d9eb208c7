"""Names as plain text in Markdown, LaTeX and spreadsheets."""

import re

# An underscore inside a word is no emphasis, and book titles are full of them.
MARKDOWN = re.compile(r"[\\`*\[\]<>|~$&#!]|(?<![^\W_])_|_(?![^\W_])|^[-+]")
LATEX = str.maketrans(
    {mark: f"\\{mark}" for mark in "&%$#_{}"}
    | {mark: f"{{{mark}}}" for mark in "[]*`"}  # After a line break, LaTeX takes [ and * for its options.
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "↑": r"$\uparrow$", "↓": r"$\downarrow$"}
)
FORMULA_STARTS = tuple("=+-@＝＋－＠")


def markdown(text: str) -> str:
    return MARKDOWN.sub(r"\\\g<0>", _one_line(text))


def latex(text: str) -> str:
    return re.sub("-(?=-)", "-{}", _one_line(text).translate(LATEX))


def spreadsheet(text: str) -> str:
    """An apostrophe keeps a cell from being run as a formula. Some locales also start a cell at a semicolon."""
    return ";".join(
        f"'{part}" if part.lstrip(' "').startswith(FORMULA_STARTS) else part for part in _one_line(text).split(";")
    )


def _one_line(text: str) -> str:
    return " ".join(re.sub(r"[\x00-\x1f\x7f]", " ", text).split())
