"""Leaving out what may be dialogue, on a page whose dialogue is not known well enough to refer to."""

import re
from collections.abc import Sequence

from manga109story.casting.mending import SPEAKS
from manga109story.language.quotes import fold, quotations
from manga109story.schema import Page
from manga109story.sharing.matching import DENSE_RUN, Dialogue
from manga109story.sharing.references import GAP

ENGLISH_WORDS = re.compile("[A-Za-z],? [a-z]")
MARKS = '"＂“”„「」｢｣『』«»‹›〝〟〞'
MARK = re.compile(f"[{MARKS}]")
ADDRESSES = rf"(?:{SPEAKS}|(?:tell|told|call|respond|declare|announce|remark|snap|sob|sigh|word)(?:s|d|ed|ing)?)"
# What may lead into speech without quote marks: a colon, or a verb of speaking and then a dash, capital or bracket.
LEAD_IN = re.compile(
    rf"(?:(?<!\d)[:：]|\b{ADDRESSES}(?: ?[,—–-]|(?= [A-Z'‘*_`(\[])|(?: (?:to|at|him|her|them|out|back))+,)) *+(?=\S)"
)
SAYS = "(?:says|said|asks|shouts|cries|replies|whispers)"
# Speech before its verb: "Give me that, says Ruby", and Japanese up to the と of と言う.
BEFORE_ITS_VERB = re.compile(
    rf"(?:\A|(?<=[.。]))( ?)([^.。]+)(?=[,!?] (?:(?:s?he|the \w+) {SAYS}|{SAYS} (?:the \w+|[A-Z]\w+))(?:\.|\Z)"
    r"|(?:と|って)、?(?:[言叫話答尋聞呟思告書]|い[うっ]|つぶや|ささや|怒鳴))"
)
CLOSING_MARK = re.compile(r"\S['’](?!\w)")


def knows_its_dialogue(page: Page) -> bool:
    """OCR misses and misreads lines, so a quotation that matches none of them can still be the page's."""
    return page.origins.texts == "annotated" and bool(page.texts)


def without_unknown_speech(text: str, dialogues: Sequence[Dialogue]) -> str:
    """As `without_unknown_quotations`. Speech that has no quote marks has no sure end, so the rest goes with it."""
    text = without_unknown_quotations(text, dialogues)
    text = BEFORE_ITS_VERB.sub(lambda found: found[0] if _is_settled(found[2], dialogues) else found[1] + GAP, text)
    spans = list(quotations(text))
    if spans and text[spans[-1][1]] in "'’" and CLOSING_MARK.search(text, spans[-1][1] + 1):
        spans.pop()  # It closed early, at an apostrophe.
    for lead in LEAD_IN.finditer(text):
        is_marked = any(start - 1 <= lead.end() <= end for start, end in spans)
        if not is_marked and not _is_known(text[lead.end() :], dialogues):
            return text[: lead.end()] + GAP
    return text


def without_unknown_value(text: str, dialogues: Sequence[Dialogue]) -> str:
    """An extra field's text, which may be a bare line of dialogue. So all Japanese that is not known goes."""
    return _without_unknown_japanese(without_unknown_speech(text, dialogues), dialogues)


def without_unknown_quotations(text: str, dialogues: Sequence[Dialogue]) -> str:
    """The text with a gap for each quotation that is no known line or name. Japanese amid English is one too."""
    if not _marks_pair_up(text) and (first := MARK.search(text)):
        text = text[: first.start()] + GAP
    for start, end in reversed(list(quotations(text))):
        if not _is_known(text[start:end], dialogues):
            text = text[:start] + GAP + text[end:]
    return _without_unknown_japanese(text, dialogues) if ENGLISH_WORDS.search(text) else text


def _without_unknown_japanese(text: str, dialogues: Sequence[Dialogue]) -> str:
    return DENSE_RUN.sub(lambda run: run[0] if _is_known(run[0], dialogues) else GAP, text)


def _is_settled(words: str, dialogues: Sequence[Dialogue]) -> bool:
    """Whether words are known, or end in a quotation, which has been dealt with."""
    return words[-1] in MARKS or _is_known(words, dialogues)


def _marks_pair_up(text: str) -> bool:
    """False for a stray or mismatched mark, and where one that seems to close a quotation may open another."""
    outside, done = [], 0
    for start, end in quotations(text):
        after_word = text[start - 1] == '"' and re.fullmatch("[A-Za-z0-9]", text[max(start - 2, 0) : start - 1])
        if after_word or text[start:end] != text[start:end].strip() or re.match('"[A-Za-z]', text[end : end + 2]):
            return False
        outside.append(text[done : start - 1])
        done = end + 1
    return not MARK.search("".join([*outside, text[done:]]))


def _is_known(words: str, dialogues: Sequence[Dialogue]) -> bool:
    letters = fold(words)
    return any(letters in each.all or letters in each.names for each in dialogues)
