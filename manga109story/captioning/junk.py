"""Text that has the form of a caption and is none: a refusal, or the prompt's own words."""

import re
from functools import lru_cache

READ = 600  # Characters of a text that are searched. A refusal comes early, and the search stays quick.
SHORTEST_COPY = 16  # Letters. A shorter phrase may stand in the prompt by chance.
COPIED_SHARE = 0.8  # Of a text's letters. The prompt's example with a real name in it is still a copy.

QUOTATION = re.compile(r""""[^"]*"|“[^”]*”|„[^“”]*[“”]|「[^」]*」|『[^』]*』|«[^»]*»|(?<!\w)['‘]\w.*?'(?!\w)""")
SENTENCE = re.compile(r"[^.!?。！？\n]+")
LETTERS = re.compile(r"\w+")
PLACEHOLDER = re.compile(
    r", Name(,|\.|\Z)|(?i:[<\[](name|caption|story|redacted|removed|filtered|censored)[>\]]"
    r"|\A\W*(n/a|string|null)\W*\Z)"
)

# The patterns below read lower-case text with straight apostrophes.
# Every refusal has one of these, and few captions do, which spares them the slower patterns.
HINT = re.compile(r"n't|not\b|unable|no |decline|violat|an ai|[^\x00-\x7f]|désol|leid|siento")
MEDIUM = r"(images?|pictures?|photos?|panels?|pages?|requests?|content|captions?|descriptions?|comics?|manga|material)"
TASK = (
    r"(help(?! (but|it|myself|you(?! with)))|assist|comply|describe|provide|process|analy[sz]e|fulfil|do that|create"
    r"|generate|caption|continue with|engage with|write (a |the )?(caption|description)"
    r"|(see|view|interpret|read|access|open|discuss|produce|offer|give) (\w+ ){0,3}(image|caption|description|content)"
    r"|describing|captioning|helping with|providing|identify(?!.*\b(but|however)\b))"
)
I_CANNOT = (
    r"\bi('m| am)? (really |just )?(can'?t|can ?not|won't( be able to)?|will not|unable to|not able to|not going to"
    r"|(not|(do not|don't) feel) comfortable"
    rf"|(do not|don't)( have the ability to|(?= see))|(must|have to) decline to) {TASK}"
)
APOLOGY = r"\W*+((i'm|i am) (\w+ )?(sorry|afraid)|sorry|i apologi[sz]e|(my )?apologies|unfortunately)?\W*+(but )?"
CANNOT = re.compile(I_CANNOT)
OPENS_WITH_CANNOT = re.compile(APOLOGY + I_CANNOT)
ABOUT_THE_REQUEST = re.compile(rf"\b{MEDIUM}\b")
REPORTED_SPEECH = re.compile(
    r"\b(says?|said|saying|tell(s|ing)|told|repl(ies|ying)|apologi[sz](es|ing)|cr(ies|ied|ying)"
    r"|(ask|shout|yell|whisper|mutter|murmur|think|admit|answer|explain|insist|sob|sigh|stammer|read)(s|ed|ing))\b"
)
IMPERSONAL = re.compile(
    rf"{APOLOGY}(as an ai\b|(unable to|can'?t|cannot|could not) {TASK}\w* (\w+ ){{0,3}}{MEDIUM}\b[^,]*\Z"
    rf"|no {MEDIUM} (was |is |has been )?(provided|attached|available)"
    rf"|(this |the )?{MEDIUM} (is )?(not available|unavailable|(cannot|can't|could not) be (described|processed)"
    r"|(may )?violates? (\w+'?s? ){0,3}(polic|guidelines)))"
)
THINKING = re.compile(
    r"((ok(ay)?|alright|hmm+|so|first|got it)\W+)*(the user('s)? (want|ask|need|is asking|has|provided|request)"
    r"|(let me|let's|i need to|we need to) (see|think|look|analy[sz]e|describe|figure|break|tackle))"
)
# For --language: an apology at the start, and then a word for being unable.
IN_OTHER_LANGUAGES = re.compile(
    r"\W*(申し訳|すみません|ごめんなさい|(很|非常)?抱歉|对不起|對不起|죄송"
    r"|(je suis )?désolé|(es )?tut mir leid|lo siento)"
    r".*(できません|かねます|无法|無法|不能|수 없|ne peux|kann.*nicht|no puedo)"
)


def is_refusal(text: str) -> bool:
    """Whether the model declines in its own voice. What a character says, quoted or reported, does not count."""
    text = text[:READ].lower().replace("’", "'")
    if not HINT.search(text):
        return False
    narration = QUOTATION.sub(" ", text)
    only_quoted = not re.search(r"\w", narration)
    for number, sentence in enumerate(SENTENCE.findall(text if only_quoted else narration)):
        if CANNOT.search(sentence) and not REPORTED_SPEECH.search(sentence):
            opens = not only_quoted and OPENS_WITH_CANNOT.match(narration)
            if opens or ABOUT_THE_REQUEST.search(sentence):
                return True
        if number == 0 and IMPERSONAL.match(sentence):
            return True
    return IN_OTHER_LANGUAGES.match(narration) is not None


def is_thinking(text: str) -> bool:
    return THINKING.match(text[:READ].lower().replace("’", "'")) is not None


def copied(texts: list[str], template: str) -> str | None:
    """One of the texts, if any holds a placeholder or most repeat the prompt, which may prescribe one for a few."""
    for text in texts:
        if PLACEHOLDER.search(text) and PLACEHOLDER.search(QUOTATION.sub("quote", text[:READ])):
            return text
    copies = [text for text in texts if _repeats(text[:READ], _letters(template))]
    return copies[0] if 2 * len(copies) > len(texts) else None


def _repeats(text: str, prompt: str) -> bool:
    clauses = _clauses(text)
    repeated = sum(len(clause) for clause in clauses if clause in prompt)
    return repeated >= max(SHORTEST_COPY, COPIED_SHARE * sum(map(len, clauses)))


def _clauses(text: str) -> list[str]:
    """The runs of letters between marks of punctuation, without their spaces."""
    return LETTERS.findall(text.lower().replace(" ", ""))


@lru_cache
def _letters(template: str) -> str:
    return "".join(_clauses(template))
