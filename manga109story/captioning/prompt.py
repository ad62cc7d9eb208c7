"""The text that a captioner is shown: a Jinja template, filled with `variables`."""

from functools import lru_cache
from importlib.resources import files
from typing import Any

from jinja2 import ChainableUndefined, StrictUndefined, Template, TemplateSyntaxError, meta
from jinja2.sandbox import ImmutableSandboxedEnvironment

from manga109story.errors import UsageError

DEFAULT_LANGUAGE = "English"
LONGEST_PROMPT = 200_000  # Characters. A crowded page takes 10,000.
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
def uses(template: str) -> set[str]:
    """The names of the variables in a template."""
    try:
        return meta.find_undeclared_variables(_sandbox.parse(template))
    except TemplateSyntaxError as error:
        raise UsageError(f"The template of --prompt has a fault on line {error.lineno}: {error.message}") from None
    except RecursionError:
        raise UsageError("The prompt template is nested too deeply.") from None


@lru_cache
def completed(template: str, language: str, per_panel: bool, with_notes: bool, with_context: bool) -> str:
    """A template, with whatever it leaves out of the XML, the language and the form of the reply.

    With `with_notes`, the cast and the previous page come with the XML. `with_context` needs the previous page.
    """
    used = uses(template)
    asks_for_json = "reply_form" in used or '"panels"' in template
    if per_panel and asks_for_json:
        raise UsageError("With --per-panel, the prompt template must ask for plain text, and not for JSON.")
    parts = [template.strip()]
    if is_plain := not used & {"xml", "panels"}:
        parts.append("{{ xml }}")
    if is_plain and with_notes and not used & {"cast", "cast_note"}:
        parts[-1] += _if_any("cast_note")
    if (with_context or (is_plain and with_notes)) and not used & {"previous", "previous_note"}:
        parts[-1] += _if_any("previous_note")
    if "language" not in used and language != DEFAULT_LANGUAGE:
        parts.append("Write in {{ language }}.")
    if not per_panel and not asks_for_json:
        parts.append("{{ reply_form }}")
    return "\n\n".join(parts)


def _if_any(variable: str) -> str:
    return f'{{{{ "\\n\\n" ~ {variable} if {variable} else "" }}}}'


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
