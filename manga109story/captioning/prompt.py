"""The text that a captioner is shown: the page's XML, inside a Jinja template."""

import re
from functools import lru_cache
from importlib.resources import files
from typing import Any

from jinja2 import ChainableUndefined, StrictUndefined, Template, TemplateSyntaxError, meta
from jinja2.sandbox import ImmutableSandboxedEnvironment
from lxml import etree

from manga109story import geometry
from manga109story.errors import UsageError
from manga109story.schema import Page, Panel
from manga109story.workspace.describe import is_named, one_line

DEFAULT_LANGUAGE = "English"
LONGEST_PROMPT = 200_000  # Characters. A crowded page takes 10,000.
NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
REPLY_FORM = """\
Reply with JSON alone, in this form, with one entry for every panel number:
{"panels": [{"number": 1, "caption": "..."}], "story": "...", "flags": []}
Put "sexual" in flags if the page shows nudity or sexual content, and "violence" if it shows graphic violence. \
Otherwise leave flags empty."""


class _Sandbox(ImmutableSandboxedEnvironment):
    """A template may come from a stranger's pack. It gets plain data, and no operator that fills the memory."""

    intercepted_binops = frozenset({"*", "**"})

    def call_binop(self, context: Any, operator: str, left: Any, right: Any) -> Any:
        raise ValueError(f"a prompt cannot use {operator}")


class _Missing(StrictUndefined):
    """An unknown name is a mistake. A missing item, such as the first line of a silent panel, is just empty.

    Otherwise a template would fail halfway through a set, which can then take no other.
    """

    def __new__(cls, *args: Any, name: object = None, **kwargs: Any) -> Any:
        return super().__new__(cls) if isinstance(name, str) else ChainableUndefined()


_sandbox = _Sandbox(undefined=_Missing, trim_blocks=True, lstrip_blocks=True)
_sandbox.globals.clear()
_sandbox.policies["json.dumps_kwargs"] = {"ensure_ascii": False}


@lru_cache
def built_in(name: str) -> str:
    return (files(__package__) / "prompts" / f"{name}.jinja").read_text(encoding="utf-8")


@lru_cache
def completed(template: str, language: str, per_panel: bool) -> str:
    """A template, with whatever it leaves out of the XML, the language and the form of the reply."""
    try:
        used = meta.find_undeclared_variables(_sandbox.parse(template))
    except TemplateSyntaxError as error:
        raise UsageError(f"The template of --prompt has a fault on line {error.lineno}: {error.message}") from None
    except RecursionError:
        raise UsageError("The prompt template is nested too deeply.") from None
    asks_for_json = "reply_form" in used or '"panels"' in template
    if per_panel and asks_for_json:
        raise UsageError("With --per-panel, the prompt template must ask for plain text, and not for JSON.")
    parts = [template.strip()]
    if not used & {"xml", "panels"}:
        parts.append("{{ xml }}")
    if "language" not in used and language != DEFAULT_LANGUAGE:
        parts.append("Write in {{ language }}.")
    if not per_panel and not asks_for_json:
        parts.append("{{ reply_form }}")
    return "\n\n".join(parts)


def render(template: str, **values: Any) -> str:
    text = ""
    try:
        for piece in _compiled(template).generate(values):
            text += piece
            if len(text) > LONGEST_PROMPT:
                raise ValueError(f"it gives more than {LONGEST_PROMPT:,} characters")
    except Exception as error:  # A template is a program, and can raise anything.
        raise UsageError(f"The prompt template fails: {error}. It can use: {', '.join(values)}.") from None
    return text.strip()


@lru_cache
def _compiled(template: str) -> Template:
    return _sandbox.from_string(template)


def variables(page: Page, scale: float = 1.0, only: Panel | None = None) -> dict[str, Any]:
    """What a template knows of a page, or of one panel. Boxes are scaled to the image that is sent."""
    panels = [_panel(panel, number, scale) for number, panel in enumerate(page.panels, 1) if only in (None, panel)]
    return {"xml": _xml(page, panels, scale), "panels": panels, "count": len(panels), "reply_form": REPLY_FORM}


def _panel(panel: Panel, number: int, scale: float) -> dict[str, Any]:
    names = [character.name for character in panel.characters or []]
    return {
        "number": number,
        "box": geometry.scale(panel.box, scale),
        "characters": _people(names),
        "texts": [
            {"text": line, "speakers": _people(text.speakers or [])}
            for text in panel.texts or []
            if (line := one_line(NOT_IN_XML.sub("", text.text)))
        ],
    }


def _people(names: list[str]) -> list[str]:
    return list(dict.fromkeys(NOT_IN_XML.sub("", name) if is_named(name) else "someone unnamed" for name in names))


def _xml(page: Page, panels: list[dict[str, Any]], scale: float) -> str:
    """The paper's panel > character > text (section 3). `order` keeps the turns of a talk, which nesting loses."""
    root = etree.Element("page", width=str(round(page.width * scale)), height=str(round(page.height * scale)))
    root.set("direction", "right-to-left" if page.direction == "rtl" else "left-to-right")
    for panel in panels:
        frame = etree.SubElement(root, "panel", number=str(panel["number"]), box=" ".join(map(str, panel["box"])))
        people: dict[str, etree._Element] = {}
        for order, line in enumerate(panel["texts"], 1):
            for name in line["speakers"]:
                if name not in people:
                    unseen = {} if name in panel["characters"] else {"shown": "no"}
                    people[name] = etree.SubElement(frame, "character", {"name": name, **unseen})
            for parent in [people[name] for name in line["speakers"]] or [frame]:
                etree.SubElement(parent, "text", order=str(order)).text = line["text"]
        frame.extend(etree.Element("character", name=name) for name in panel["characters"] if name not in people)
    return etree.tostring(root, encoding="unicode", pretty_print=True).strip()
