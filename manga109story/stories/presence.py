"""Who is in each panel of a story, and who says each speech."""

import re
import unicodedata
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from manga109story.language.japanese import HONORIFIC, JAPANESE
from manga109story.stories.cast import Member
from manga109story.stories.names import CREATURES, Names, is_name
from manga109story.stories.sentences import SAID, SENTENCE_END, blanked, cuts
from manga109story.stories.speech import SPEAKER, speeches
from manga109story.stories.splitting import Scene, letters

PRONOUN = re.compile(
    r"\b(?i:(?P<he>he|him)|(?P<she>she|her(?=[.,!?]|\Z| (?:an?|the|and|to|in|on|at|with|up|back|again)\b))"
    r"|(?P<they>they|them|both|we|the two)|(?P<all>every(?:one|body)|all of them)|(?P<it>it))\b"
    r"|(?P<they_ja>彼女?ら|彼女たち|二人|ふたり)|(?P<all_ja>みんな|全員)|(?P<she_ja>彼女)|(?P<he_ja>彼)"
)
GENDERS = {
    "I": re.compile(r"\Athe narrator"),
    "she": re.compile(
        r"\b(?:\w*girl|\w*woman|lady|mother|sister|queen|princess|witch|mrs|ms|miss|she|her)\b|少女|女の子", re.I
    ),
    "he": re.compile(r"\b(?:\w*boy|man|father|brother|king|prince|mr|he|his)\b|少年|男", re.I),
    "it": re.compile(rf"\Athe (?:{'|'.join(CREATURES.split())})\b"),
}
STRANGER = re.compile(r"\b[Aa]n? (?:[\w-]+ ){0,2}\w*(?:boy|girl|man)\b")  # "A boy says that he…" means nobody known.
STARTS_CLAUSE = re.compile(
    r"(?:\A|[.!?…,;:ⓠⓆ\n]|\b(?i:and|but|then|while|when|as|so|until|now|suddenly|later|soon))\s*(?i:an? |the )?\Z"
)
MARKS_SUBJECT = re.compile(rf" (?:\w+ly )?{SAID}|(?:{HONORIFIC})?[はがも]")
PRONOUN_ANSWERS = re.compile(rf"[ⓠⓆ]+ s?he {SAID}")  # In '"Late," says Mai. "Sorry," he says.', he is not Mai.
MARKS_OTHER = re.compile(rf"['’]s\b|(?:{HONORIFIC})?[のをにへと]")
# A clause that was cut from its sentence, or Japanese that leaves its subject out.
LACKS_SUBJECT = re.compile(r"(?:and|but|then|while)\b|(?=[^はが]*\Z).*[ぁ-ゖ]")
OTHER_SPEAKER = Member(name="the other speaker")


class Presence(NamedTuple):
    members: list[Member]
    """The speakers in the order in which they speak, and then the others."""
    speakers: list[Member | None]
    """For each line of the dialogue."""


class Line(NamedTuple):
    start: int
    words: str
    label: str | None


class Narration(NamedTuple):
    text: str
    """A script with its speeches blanked."""
    lines: list[Line]


def narration(script: str) -> Narration:
    spoken = list(speeches(script))
    text, lines = blanked(script, spoken), []
    edges = [0, *(speech.start for speech in spoken), len(text)]
    # Half-width kana and decomposed letters become the usual ones, which moves what follows them.
    pieces = [
        re.sub("[^ⓠⓆ…]+", lambda run: unicodedata.normalize("NFKC", run[0]), text[a:b]) for a, b in pairwise(edges)
    ]
    start = 0
    for speech, piece in zip(spoken, pieces, strict=False):
        start += len(piece)
        label = SPEAKER.match(script, speech.start)
        lines.append(Line(start, speech.words, label[1] if label else None))
    return Narration("".join(pieces), lines)


class Reader:
    """Reads a story's scenes in order, and remembers whom a pronoun would mean."""

    def __init__(self, cast: Sequence[Member], earlier: Sequence[Member] = ()) -> None:
        """`earlier` are those whom the story is about when it starts."""
        self.names, self.group = Names(cast), list(earlier)
        self.recent = list(earlier)
        """The latest subject first."""
        self.other_speaker = self.names.owner(OTHER_SPEAKER.name) or OTHER_SPEAKER
        self.last_speaker: Member | None = None
        self.awaits_answer = False
        """The last sentence ended with a speech, or held a question or a Japanese speech."""
        self.last_words = ""
        """Of the last sentence's speech, if it had one."""
        self.genders = {member: gender for member in cast if (gender := _gender(member))}

    def read(self, scene: Scene) -> Presence:
        text, lines = narration(scene.script)
        seen: list[Member] = []
        said: dict[str, list[Member | None]] = {}  # The speakers of each line.
        starts = [line.start for line in lines]
        for start, stop in pairwise([0, *cuts(SENTENCE_END, text, 0, len(text)), len(text)]):
            own = lines[bisect_left(starts, start) : bisect_left(starts, stop)]
            if self.last_words and PRONOUN_ANSWERS.match(text, start):
                self.recent[:2] = self.recent[:2][::-1]
            mentions = list(self._mentions(text[start:stop]))
            seen += [member for _, member, _ in mentions]
            if re.search(r"\w", re.sub("[ⓠⓆ]", "", text[start:stop])):
                self.awaits_answer = False
            for line in own:
                speaker = self._speaker(line, line.start - start, mentions)
                said.setdefault(letters(line.words), []).append(speaker)
                seen += filter(None, [speaker])
            self.last_words = own[-1].words if own else ""
            asks = self.last_words.endswith(("?", "？")) or bool(JAPANESE.search(self.last_words))
            self.awaits_answer = asks or text[start:stop].rstrip(" .。\n").endswith(("ⓠ", "Ⓠ"))
        if not seen and LACKS_SUBJECT.match(text):
            seen = self.recent[:1]

        speakers: list[Member | None] = []
        for index, words in enumerate(scene.dialogue):
            if scene.speakers:
                speakers.append(self.names.owner(scene.speakers[index]))
            elif in_script := said.get(letters(words)):
                speakers.append(in_script.pop(0))
            else:  # An LLM's line with no speaker. Those who are there take turns.
                there = list(dict.fromkeys(seen)) or self.recent[:2]
                speakers.append(there[index % len(there)] if there else None)
        members = list(dict.fromkeys([*filter(None, speakers), *seen]))
        self.group = members or self.group
        return Presence(members, speakers)

    def _mentions(self, sentence: str) -> Iterator[tuple[int, Member, bool]]:
        """Each name or pronoun's place, whom it means, and whether that is a subject."""
        named = list(self.names.find(sentence))
        found = [*named, *((pronoun, None) for pronoun in PRONOUN.finditer(sentence))]
        subjects: list[Member] = []
        for word, member in sorted(found, key=lambda each: each[0].start()):
            before = sentence[max(0, word.start() - 20) : word.start()]
            starts_clause = (word is found[0][0] and not subjects and member) or STARTS_CLAUSE.search(before)
            is_subject = bool(MARKS_SUBJECT.match(sentence, word.end())) or bool(
                starts_clause and not MARKS_OTHER.match(sentence, word.end())
            )
            if not named and not subjects and STRANGER.search(sentence, max(0, word.start() - 200), word.start()):
                continue
            is_subject = is_subject or word[0].lower() in ("he", "she", "they")
            meant = (
                [member] if member else self._meant((word.lastgroup or "").removesuffix("_ja"), is_subject, subjects)
            )
            for each in reversed(meant):
                self._remember(each, is_subject)
            subjects += meant if is_subject else []
            yield from ((word.start(), each, is_subject and each is meant[0]) for each in meant)

    def _remember(self, member: Member, is_subject: bool) -> None:
        """A subject becomes the first of `recent`, and anyone else the second."""
        others = [each for each in self.recent if each != member]
        place = 0 if is_subject or self.recent[:1] == [member] else 1
        self.recent = [*others[:place], member, *others[place:]]

    def _meant(self, pronoun: str, is_subject: bool, subjects: Sequence[Member]) -> list[Member]:
        if pronoun == "all":
            return list(self.recent)
        if pronoun == "they" and is_subject:
            is_same_group = len(self.group) > 1 and self.recent[0] in self.group
            return self.group if is_same_group else self.recent[:2][::-1]
        others = [each for each in self.recent if is_subject or each not in subjects]
        if pronoun == "it":  # It is more often a thing than a character.
            return [each for each in others if self.genders.get(each) == "it"][:1] if is_subject else []
        fitting = [each for each in others if self.genders.get(each, pronoun) == pronoun][:1]
        if pronoun == "they" or not fitting:
            return self.recent[:1] if is_subject else []
        self.genders[fitting[0]] = pronoun
        return fitting

    def _speaker(self, line: Line, place: int, mentions: Sequence[tuple[int, Member, bool]]) -> Member | None:
        """The label, the subject before the speech, or the name after it. A speech that has none is an answer."""
        before = [member for start, member, is_subject in mentions if is_subject and start < place]
        after = [member for start, member, _ in mentions if start > place]
        if line.label:
            speaker = self.names.owner(line.label) if is_name(line.label) else None
        elif before or after:
            speaker = before[-1] if before else after[0]
        else:
            others = [each for each in self.recent if not self.awaits_answer or each != self.last_speaker]
            if self.recent and not others:  # Nobody else has appeared, so it is whoever was spoken to.
                called = (each for _, each in self.names.find(self.last_words) if each.name[0].isupper())
                others = [*(each for each in called if each != self.last_speaker), self.other_speaker]
            speaker = next(iter(others), None)
        if speaker:
            # A pronoun that follows means somebody whom the story has named.
            self._remember(speaker, is_subject=speaker != self.other_speaker)
            self.last_speaker = speaker
        self.awaits_answer = True
        return speaker


def _gender(member: Member) -> str | None:
    """By the first word that shows one: "a girl in her father's coat" is a she."""
    about = f"{member.name} {member.look or ''}"
    found = [(word.start(), gender) for gender, words in GENDERS.items() if (word := words.search(about))]
    return min(found)[1] if found else None
