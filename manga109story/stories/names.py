"""Finding characters' names in narration: those of a cast, and others by how they are written."""

import re
from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any

from manga109story.language.japanese import HONORIFIC, JAPANESE, KANJI
from manga109story.stories.cast import Member, folded

KATAKANA = "ァ-ヺー"
TITLE = r"(?:Mrs?|Ms|Miss|Dr|Prof)\.? "
WORD = r"[A-ZÀ-Þ][A-Za-zÀ-ɏ]{1,20}(?:-[A-Za-z]{1,12})?"
CAPITALISED = re.compile(rf"(?<![\w'’-])(?:{TITLE})?{WORD}(?: {WORD}){{0,3}}(?!\w)")
# Words that start a sentence or take a capital, and name nobody.
COMMON_WORDS = """
    a an the this that these those there here he she it they we you his her its their our my your him them me us who
    what where when why how which whose and but or nor so yet then now if as while because although though since
    until once at in on by to of for from with without into onto over under above below behind beside between inside
    outside near through across along around against toward towards after before during up down out off back away
    far next last first one two three four five six seven eight nine ten both all each every some any many few
    several no not none another other others everyone everybody everything someone somebody something nobody nothing
    anyone is are was were do does did can could would should let just only even still again also soon later
    meanwhile today tomorrow yesterday tonight together alone never always sometimes perhaps maybe however instead
    oh yes ok end scene panel page title setting close close-up closeup wide shot view cut zoom flashback narrator
    narration caption sfx voice sign note sound text morning noon afternoon evening night midnight dawn dusk day
    time spring summer autumn winter sunset sunrise rain snow wind thunder lightning fog mist sun sunlight moon
    moonlight light darkness silence smoke fire water steam dust blood sweat music laughter magic school class work
    home dinner lunch breakfast tea food traffic chaos panic trouble help life love people children men women bang
    boom crash splash knock monday tuesday wednesday thursday friday saturday sunday january february march july
    september october november december christmas english japanese earth tv
    彼 彼女 私 僕 俺 二人 皆 誰 ナレーション ナレーター ドア
"""
COMMON = frozenset(COMMON_WORDS.split())
# Who a story without names is about.
ROLES = """
    girl boy man woman child kid baby mother father sister brother grandmother grandfather friend student teacher
    doctor stranger king queen prince princess knight wizard witch hero thief detective samurai ninja pirate chef
    soldier 少女 少年 女の子 男の子 男 女 母 父 先生 おじいさん おばあさん おじいちゃん おばあちゃん 王様 姫
"""
CREATURES = """
    monster ghost dragon alien robot cat kitten dog puppy bird chick frog fox rabbit bear mouse
    猫 ねこ ネコ 犬 いぬ ロボット カエル 蛙 ひよこ 鳥 うさぎ 鬼
"""
IRREGULAR_VERBS = """
    had did can could will would must might should ran said sat saw went took came got gave met fell found stood felt
    held made woke ate left threw knew told heard thought began caught drew hid put read swam shook won lit lay slept
    sang rang wrote rode drove flew spoke broke brought bought built kept lost sent hit let shut bit blew chose
    drank dug fought forgot froze grew hung knelt leapt led paid rose slid spun stole swung taught tore wore wept
    became crept dove fled sank spent sprang struck stuck swept understood
"""
STARTS_SENTENCE = re.compile(r"(?:\A|[.!?:…ⓠⓆ\n])[\s(]*\Z")
# What follows a name that starts a sentence. "Leaves fall" and "Tired, she sits" have none of it.
ACTS = re.compile(
    r"['’]s\b|:| \(|,? (?:and|&) (?:[A-Z]|(?:my|his|her) )|, (?:[A-Z]|(?:an?|the|who|my|his|her) )"
    r"| (?!(?:as|his|its|this|across|towards)\b)(?:\w+ly )?"
    rf"(?:\w+(?:s|ed|n['’]t)|{'|'.join(IRREGULAR_VERBS.split())})\b"
)
# "Leaves rustled" and "Birds sang" name nobody. James and Thomas end otherwise, and "Lars runs" shows its number.
PLURAL = re.compile(r"\w+(?:[bdgklmnprtw]|[cvy]e)s (?!\w+s\b|and\b)")
# What stands around a role that is somebody new. "Max is a dog", "a cat named Tama" and "a cat poster" are not.
BEFORE_NEWCOMER = re.compile(r"(?<![,(:] )(?<!\()(?<!\b[ai]s )(?<!\bwas )(?<!\blike )\b[Aa]n? (?:[a-z-]+ ){0,2}\Z")
AFTER_NEWCOMER = re.compile(rf"(?! named| called|, [A-Z])(?:[.,!?]| (?:and|who|in|on|at|with)\b|{ACTS.pattern})")
BEFORE_PLACE = re.compile(
    r"\b(?:the|an?|in|(?<!bumps )into|(?<!front )of|on|over|through|visits?|reach(?:es)?|enters?"
    r"|(?:go|went|com|came|travel|fl|mov|return|driv|arriv|liv|stay|head|sail|way|trip|train)\w*"
    r" (?:to|at|from|for)) \Z",
    re.IGNORECASE,
)
JAPANESE_NAME = re.compile(
    rf"[{KANJI}{KATAKANA}]{{1,8}}(?=(?:{HONORIFIC})[はがともにをの]|(?:[はが]、?)ⓠ)"
    rf"|(?<=[Ⓠⓠ]と)[{KATAKANA}]{{2,8}}(?=[はが])"
    rf"|(?<![{KATAKANA}])[{KATAKANA}]{{2,8}}(?=は|と[{KATAKANA}]{{2,8}}は)"
)

JAPANESE_LABEL = re.compile(rf"(?<![^\s。Ⓠ])[ぁ-ゖ{KANJI}{KATAKANA}]{{1,8}}(?<![はが])(?=ⓠ+Ⓠ(?![とっ]))")  # さくら「…」


def pattern_of(name: str) -> str:
    """Matches a name where it is not part of a longer word."""
    escaped = re.escape(name)
    if not JAPANESE.fullmatch(name[-1]):
        return rf"(?<![A-Za-zÀ-ɏ0-9])(?i:{escaped})(?![A-Za-zÀ-ɏ0-9])"
    for script in KATAKANA, KANJI:
        if re.fullmatch(f"[{script}]", name[-1]):
            return rf"(?<![{script}]){escaped}(?:(?![{script}])|(?={HONORIFIC}|先生|先輩|達))"
    return rf"{escaped}(?={HONORIFIC}|たち|[はがともにをの:]|\Z|ⓠ)"  # なる is a name, and the end of many verbs.


class Names:
    """Finds the members of a cast in text whose speeches are blanked."""

    def __init__(self, cast: Sequence[Member]) -> None:
        self._owners = {folded(name): (name, member) for member in reversed(cast) for name in member.names}
        longest_first = sorted(self._owners, key=len, reverse=True)
        self._pattern = re.compile("|".join(map(pattern_of, longest_first)) or r"(?!)")

    def owner(self, name: str) -> Member | None:
        return self._owners.get(folded(name), (None, None))[1]

    def find(self, text: str) -> Iterator[tuple[re.Match[str], Member]]:
        has_capitals = any(map(str.isupper, text.replace("Ⓠ", "")))
        for found in self._pattern.finditer(text):
            name, member = self._owners.get(folded(found[0]), ("", None))
            if member and not (has_capitals and name[0].isupper() and found[0].islower()):  # Moss is not moss.
                yield found, member


def is_name(label: str) -> bool:
    """False for the label of a caption or a sound, such as NARRATOR."""
    return folded(label) not in COMMON


def discover(text: str) -> list[str]:
    """What seem to be names in narration, in order of appearance."""
    found = sorted([*_english(text), *_japanese(text)])
    return list(dict.fromkeys(name for _, name in found if is_name(name)))


def roles(text: str, only_newcomers: bool = False) -> list[Member]:
    """The people and animals that a story calls by what they are.

    Beside names, only a creature that is introduced is somebody new. "A girl" is mostly one of those named.
    """

    def is_newcomer(role: re.Match[str]) -> bool:
        before = BEFORE_NEWCOMER.search(text, max(0, role.start() - 60), role.start())
        return text.startswith("が", role.end()) or bool(before and AFTER_NEWCOMER.match(text, role.end()))

    words = (CREATURES if only_newcomers else ROLES + CREATURES).split()
    known = [Member(name=f"the {r}", aliases=(r,)) if r.isascii() else Member(name=r) for r in words]
    found = Names(known).find(text)
    return list(dict.fromkeys(member for role, member in found if not only_newcomers or is_newcomer(role)))


def short_for(name: str, member: Member) -> bool:
    """Keitarou is short for Urashima Keitarou, and 景太郎 for 浦島景太郎."""
    if JAPANESE.fullmatch(name):
        whole = (each for each in member.names if "の" not in each)  # 太郎の母 is not 太郎.
        return len(name) > 1 and any(each.startswith(name) or each.endswith(name) for each in whole)
    words = set(re.split("[ -]", folded(name)))
    others = (set(re.split("[ -]", folded(each))) for each in member.names if " no " not in each)
    return any(words < each or each < words for each in others)


def _english(text: str) -> Iterator[tuple[int, str]]:
    lower_case = set(re.findall(r"\b[a-z]+\b", text))
    for found in CAPITALISED.finditer(text):
        before, words = text[max(0, found.start() - 30) : found.start()], found[0].split()
        starts_sentence = bool(STARTS_SENTENCE.search(before))
        while words and (not is_name(words[0]) or (starts_sentence and _is_adverb(words[0]))):
            before, starts_sentence = f"{before}{words.pop(0)} ", False
        if not words:
            continue
        if starts_sentence:
            is_common = words[0].lower() in lower_case or PLURAL.match(text, found.start())
            is_person = not is_common and bool(ACTS.match(text, found.end()))
        else:
            is_person = not BEFORE_PLACE.search(before) and not found[0].isupper()  # Nor is GPS a person.
        if is_person or re.match(TITLE, found[0]):
            name = " ".join(words)
            yield found.start(), name.title() if name.isupper() else name


def _is_adverb(word: str) -> bool:
    """Suddenly or Smiling, but not Lily, Emily or Ming."""
    return len(word) > 5 and word.endswith(("ly", "ing"))


def _japanese(text: str) -> Iterator[tuple[int, str]]:
    yield from ((found.start(), found[0]) for found in JAPANESE_NAME.finditer(text))
    if len(labels := list(JAPANESE_LABEL.finditer(text))) > 1:  # A single one may be an adverb, as in 突然「…」.
        yield from ((found.start(), found[0]) for found in labels)
    for run in JAPANESE.finditer(text):
        marks = "".join(
            ("N" if "人名" in morpheme.part_of_speech() else " ") * len(morpheme.surface())
            for morpheme in _tokenizer().tokenize(run[0])
        )
        for name in re.finditer("N{2,}", marks):
            yield run.start() + name.start(), run[0][name.start() : name.end()]


@cache
def _tokenizer() -> Any:
    from sudachipy import Dictionary

    return Dictionary(dict="small").tokenizer()
