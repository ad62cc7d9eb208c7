"""Cutting a story at its list items, sentences or clauses. No cut falls inside a speech."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple, TypeVar

from manga109story.errors import UsageError
from manga109story.stories import paragraphs
from manga109story.stories.speech import Speech, speeches

T = TypeVar("T")

# The patterns below read a copy of the story with each speech blanked to ⓠⓠⓠ, or ⓠⓠⓆ if it ends a sentence.
NO_TITLE = r"(?<!\bMr|\bMs|\bDr|\bSt|\bMt|\bvs)(?<!\bMrs|\b\w\.\w)(?<!\bProf)(?<!\b[A-HJ-Z])"
SAID = (
    r"(?:said|says|(?:ask|shout|yell|whisper|call|answer|scream|mutter|add|exclaim|explain|murmur|growl|roar|bark"
    r"|insist|protest|repeat|warn|demand|groan|gasp)(?:s|ed)|(?:cri|repli|hiss|mumbl|grumbl|announc)e[sd])\b"
)
SENTENCE_END = re.compile(
    rf"(?:{NO_TITLE}(?<!\.)\.|[!?])[)\]]*\s|(?:\.\.\.|…)\s(?=[A-Z])"  # English narration
    rf"|Ⓠ\s(?![a-z]|(?:[^\sⓠ]+\s){{1,2}}{SAID}(?![,:]?\sⓠ)|と|って)"  # a speech, unless its speaker follows
    r"|[。｡！？]+[）』]*|Ⓠ(?![\sとっ、。！？.,!?のがをはにもで])"  # Japanese: a particle ties speech to its sentence
    r"|\n"
)
CLAUSE_END = re.compile(r"[,;:]\s|[、；]|\s(?=(?:and|but|then|while)\s)")
WORD = re.compile(r"(?<![^\W\d])(?!(?:and|but|then)\b)[^\W\d]|ⓠ")  # A conjunction or a number alone is no script.


class Part(NamedTuple):
    text: str
    dialogue: list[str]


def split_at_sentences(story: str, panels: int | None = None) -> list[Part]:
    """The list items and the other sentences, joined or cut further to make `panels` parts."""
    blocks = paragraphs.blocks(story)
    text = "\n".join(block.text for block in blocks)
    spoken = list(speeches(text))
    narration = blanked(text, spoken)
    edges = [0, *accumulate(len(block.text) + 1 for block in blocks)]

    def is_inside_item(cut: int) -> bool:
        index = bisect_right(edges, cut) - 1
        return blocks[index].is_item and edges[index] < cut < edges[index + 1] - 1

    sentences = [0, *cuts(SENTENCE_END, narration, 0, len(text))]
    starts = [cut for cut in sentences if not cut or not is_inside_item(cut)]
    if panels:
        clauses = [cut for span in pairwise([*sentences, len(text)]) for cut in cuts(CLAUSE_END, narration, *span)]
        if panels > (most := len(sentences) + len(clauses)):
            raise UsageError(
                f"The story has only {most} sentences or clauses, too few for {panels} panels. "
                "Write more, ask for fewer panels, or name an LLM with --model."
            )
        for finer in sorted(set(sentences) - set(starts)), clauses:
            wanted = min(panels - len(starts), len(finer))
            starts = sorted(starts + [part[len(part) // 2] for part in evenly(finer, wanted)])
        starts = [part[0] for part in evenly(starts, panels)]

    parts = [Part(text[start:stop].strip(), []) for start, stop in pairwise([*starts, len(text)])]
    for speech in filter(lambda each: each.words, spoken):
        parts[bisect_right(starts, speech.start) - 1].dialogue.append(speech.words)
    return parts


def blanked(text: str, spoken: Sequence[Speech]) -> str:
    letters = list(text)
    for start, stop, _, ends_sentence in spoken:
        letters[start:stop] = "ⓠ" * (stop - start - 1) + ("Ⓠ" if ends_sentence else "ⓠ")
    return "".join(letters)


def cuts(ends: re.Pattern[str], text: str, start: int, stop: int) -> Iterator[int]:
    """The end of each match of `ends` that leaves a word or a speech on both sides."""
    word = WORD.search(text, start, stop)
    while word and (end := ends.search(text, word.end(), stop)) and (word := WORD.search(text, end.end(), stop)):
        yield end.end()


def evenly(items: Sequence[T], parts: int) -> list[Sequence[T]]:
    return [items[len(items) * part // parts : len(items) * (part + 1) // parts] for part in range(parts)]
