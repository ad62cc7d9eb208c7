"""Making a model's English text readable by T5. Names become the cast's, and other foreign words are left out.

Nothing but a name is romanised, since `pack` could not find romanised dialogue.
"""

import re
import unicodedata

from manga109story.language.japanese import HONORIFIC
from manga109story.language.kana import KATAKANA
from manga109story.language.quotes import quotations
from manga109story.language.romanising import in_known_letters, is_foreign
from manga109story.language.t5 import readable
from manga109story.workspace.cast import Cast

GAP = "\x00"  # Stands for what was left out, until the words around it are tidied.
TITLE = re.compile(f"({HONORIFIC}|先生|先輩|氏)$")
SPEAKS = (
    "(?:say|said|ask|shout|yell|whisper|mutter|murmur|exclaim|scream|cr(?:y|ie)|repl(?:y|ie)|answer|think|read|add)"
    "(?:s|d|ed|ing)?"
)
TIDYING = [
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        (rf"{GAP}(?:(?:[!?.]+|[\s,/]*)(?:and |or )?(?:then )?{GAP})+", GAP),
        (rf"{GAP}[!?]+(?= [a-z]|[,)])", GAP),
        (rf" ?[(\[]{GAP}[)\]]", ""),
        (rf"\b({SPEAKS})[,:]? ?{GAP}", r"\1 something"),
        (rf"\b(and|at|by|for|from|of|to|with) {GAP}(?=[.,;]|$)", r"\1 something"),
        (rf"(^|[.!?] ){GAP}(?= [a-z]|'s)", r"\1Someone"),
        (rf"{GAP}(?='s)", "someone"),
        (rf"(?<=\w){GAP}(?=\w)", " "),
        (rf"[,:]? ?{GAP}", ""),
        (r"^[\s,.:;]+| +(?=[,.](?: |$))", ""),
    )
]


def mended(text: str, cast: Cast) -> str:
    """A text that T5 can read is returned as it is. One with no English in it may come back empty."""
    if readable(text):
        return text
    text = " ".join(unicodedata.normalize("NFKC", text).replace(GAP, " ").split())
    names = {_bare(each.name): each.english for each in reversed(cast)}
    text = _without_foreign_quotations(text, names)
    text = _with_english_names(text, cast, names)
    text = GAP.join(map(in_known_letters, text.split(GAP)))
    for english in names.values():
        text = text.replace(f"{english} ({english})", english)
    for pattern, replacement in TIDYING:
        text = pattern.sub(replacement, text)
    return " ".join(text.split())


def _bare(name: str) -> str:
    return re.sub(r"[\s・=]", "", unicodedata.normalize("NFKC", name)).translate(KATAKANA)


def _english(words: str, names: dict[str, str]) -> str | None:
    """Who is meant by a whole name, or by a start or end that only one name has, with or without a title."""
    spellings = _bare(words), _bare(TITLE.sub("", words))
    for spelling in spellings:
        if spelling in names:
            return names[spelling]
    for spelling in spellings:
        if len(spelling) > 1 or unicodedata.name(spelling or " ", "").startswith("CJK"):
            owners = [name for name in names if name.startswith(spelling) or name.endswith(spelling)]
            # 太郎の母 is not 太郎, and not every 母.
            owners = [name for name in owners if f"{spelling}ノ" not in name and f"ノ{spelling}" not in name]
            if len(owners) == 1:
                return names[owners[0]]
    return None


def _without_foreign_quotations(text: str, names: dict[str, str]) -> str:
    for start, end in reversed(list(quotations(text))):
        quoted, before = text[start:end], text[max(0, start - 20) : start]
        if any(map(is_foreign, quoted)) and not _only_names_are_foreign(quoted, before, names):
            ends_sentence = quoted.endswith(tuple(".!?。")) and re.match(r"$| [A-Z]", text[end + 1 : end + 3])
            text = text[: start - 1] + GAP + ("." if ends_sentence else "") + text[end + 1 :]
    return text


def _runs(text: str) -> re.Pattern[str]:
    """Finds this text's runs of foreign letters, with the Japanese punctuation in and after them."""
    letters = re.escape("".join(sorted(filter(is_foreign, set(text))))) or GAP
    return re.compile(f"[{letters}](?:[{letters}\u0300-\u036f\u3099・=]| (?=[{letters}]))*")


def _only_names_are_foreign(quoted: str, before: str, names: dict[str, str]) -> bool:
    """True for an English line that holds a name, and for a name in quote marks. One that is called out is dialogue."""
    if re.search("[a-z]{2}", quoted, re.IGNORECASE):
        return all(_english(run, names) for run in _runs(quoted).findall(quoted))
    return bool(_english(quoted, names)) and not re.search(rf"\b{SPEAKS}[,:]? ?.$", before)


def _with_english_names(text: str, cast: Cast, names: dict[str, str]) -> str:
    # These hold Latin letters, digits or signs, so they are not one run: Aの母, Keitarō.
    mixed = {unicodedata.normalize("NFKC", each.name): each.english for each in reversed(cast)}
    mixed = {name: english for name, english in mixed.items() if not (readable(name) or all(map(is_foreign, name)))}
    if mixed:
        choices = "|".join(map(re.escape, sorted(mixed, key=len, reverse=True)))
        text = re.sub(rf"(?<![A-Za-z0-9])(?:{choices})(?![A-Za-z0-9])", lambda name: mixed[name[0]], text)

    def replaced(run: re.Match[str]) -> str:
        if english := _english(run[0], names):
            return english
        each_one = [_english(part, names) for part in re.split("[ ・と]", run[0])]
        return " and ".join(filter(None, each_one)) if all(each_one) else GAP

    return _runs(text).sub(replaced, text)
