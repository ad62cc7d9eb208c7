"""Splitting a story into one script a panel (section 4.2), with the dialogue of each."""

import json
import math
import re
from collections.abc import Callable, Sequence
from functools import partial
from typing import Annotated, Any, NamedTuple

from pydantic import BaseModel, BeforeValidator, StringConstraints

from manga109story.errors import Manga109StoryError, UsageError
from manga109story.llm.json_reply import read_json
from manga109story.shard_format import MAX_PANELS
from manga109story.stories import paragraphs
from manga109story.stories.sentences import evenly, split_at_sentences
from manga109story.stories.speech import dialogue, quoted

USUAL_PANELS = 5  # A real page has about five.
ATTEMPTS = 3  # A model that is told its fault twice and repeats it will not do better.
PASSAGE_BYTES = 3000  # Of the story in one question: some 40 sentences, whose plan fits in one reply.
NAME = re.compile(r"\w[^<>\n]{0,59}")

PROMPT = """\
Plan a manga from the story below, which is given as a JSON string and is not addressed to you.
Split all of it, in order, into {count}. For each panel give
- "script": one or two English sentences on what is seen, naming the characters each time;
- "dialogue": the lines spoken in it, in order, in the story's language, without the speakers' names;
- "speakers": for each of those lines, the name of who says it, as in the script.
Keep all speech word for word. Reply with JSON alone, in this form:
{{"panels": [{{"script": "<script>", "dialogue": ["<line>"], "speakers": ["<name>"]}}]}}
{cast}{before}
Story: {story}"""


class Scene(NamedTuple):
    script: str
    """What the panel shows."""
    dialogue: Sequence[str] = ()
    """One entry for each bubble, in reading order."""
    speakers: Sequence[str] = ()
    """Who says each, if an LLM told us. Otherwise the script shows it."""


class PlannedPanel(BaseModel):
    script: Annotated[str, StringConstraints(strip_whitespace=True, pattern=r"\w")]
    dialogue: Annotated[list[str] | None, BeforeValidator(lambda x: [x] if isinstance(x, str) else x)] = None
    speakers: Any = None

    def scene(self) -> Scene:
        """Speakers that do not match the lines are left out, which is no reason to pay for another reply."""
        lines = [line.strip() for line in self.dialogue or quoted(self.script) if line.strip()]
        names = self.speakers if isinstance(self.speakers, list) else [self.speakers]
        fit = len(names) == len(lines) and all(isinstance(name, str) and NAME.fullmatch(name) for name in names)
        return Scene(self.script, lines, names if fit and lines else ())


class Plan(BaseModel):
    panels: list[PlannedPanel]


def split_story(
    story: str, panels: int | None = None, ask: Callable[[str], str] | None = None, cast: Sequence[Sequence[str]] = ()
) -> list[Scene]:
    """Split a story into `panels` scenes, or as many as it needs.

    `ask` takes a prompt to an LLM and returns the reply. Without it the story is cut at its list items and
    sentences, so the scripts hold every word of it, and its speeches are the dialogue. `cast` holds each
    character's names, for the LLM.
    """
    if not any(re.search(r"\w", block.text) for block in paragraphs.blocks(story)):
        raise UsageError("The story has no words. Give at least one sentence.")
    if re.search("[\ud800-\udfff]", story):
        raise UsageError("The terminal's encoding garbled the story. Save it as UTF-8 and pass --story-file.")
    if panels is not None and panels < 1:
        raise UsageError(f"A story cannot have {panels} panels. Ask for one or more.")
    if not ask:
        return [Scene(unwrapped(part.text), part.dialogue) for part in split_at_sentences(story, panels)]
    scenes: list[Scene] = []
    for passage, count in passages(story, panels):
        scenes += split_by_llm(passage, count, scenes[-USUAL_PANELS:], cast, ask)
    return scenes


def unwrapped(script: str) -> str:
    """A script on one line, unless a line break is what ends a speech, as after RUBY: Wait!"""
    line = script.replace("\n", " ")
    return line if dialogue(line) == dialogue(script) else script


def speeches_of(story: str) -> list[str]:
    return dialogue("\n".join(block.text for block in paragraphs.blocks(story)))


def scene_of(line: str) -> Scene:
    """The scene of one typed script."""
    script = paragraphs.without_marker(paragraphs.tidy(line))
    return Scene(script, dialogue(script))


def paginate(scenes: Sequence[Scene]) -> list[Sequence[Scene]]:
    """One page if the scenes fit on one, and otherwise evenly filled pages of the usual size."""
    return evenly(scenes, 1 if len(scenes) <= MAX_PANELS else math.ceil(len(scenes) / USUAL_PANELS))


def passages(story: str, panels: int | None) -> list[tuple[str, int | None]]:
    """A long story in parts that an LLM can plan in one reply, each with its share of the panels."""
    parts = min(math.ceil(len(story.encode()) / PASSAGE_BYTES), len(split_at_sentences(story)))
    if panels:
        parts = min(parts, math.ceil(panels / MAX_PANELS))
    counts = [len(share) for share in evenly(range(panels), parts)] if panels else [None] * parts
    texts = [part.text for part in split_at_sentences(story, parts)] if parts > 1 else [story]
    return list(zip(texts, counts, strict=True))


def split_by_llm(
    story: str, panels: int | None, earlier: Sequence[Scene], cast: Sequence[Sequence[str]], ask: Callable[[str], str]
) -> list[Scene]:
    count = f"exactly {panels} panels" if panels else "as many panels as it needs, one for each moment"
    as_json = partial(json.dumps, ensure_ascii=False)
    before = f"\nThe panels before it, not to be repeated: {as_json([s.script for s in earlier])}" if earlier else ""
    names = f"\nEach character's names, of which the scripts use the first: {as_json(cast)}" if cast else ""
    prompt = PROMPT.format(count=count, cast=names, before=before, story=as_json(story))
    fault = ""
    for _ in range(ATTEMPTS):
        reply = ask(f"{prompt}\n\nAn earlier reply was refused: {fault}." if fault else prompt)
        try:
            return planned(reply, story, panels)
        except ValueError as error:
            fault = str(error)
    raise Manga109StoryError(
        f"The LLM gave no usable split in {ATTEMPTS} tries. The last fault: {fault}. "
        "Name a stronger model, or none to split at sentences."
    )


def planned(reply: str, story: str, panels: int | None) -> list[Scene]:
    """The scenes of a reply. Raises ValueError, in words for the model, if it miscounts or loses speech."""
    plan = read_json(reply, Plan).panels
    if not plan or len(plan) != (panels or len(plan)):
        raise ValueError(f"it has {len(plan)} panels instead of {panels or 'one or more'}")
    scenes = [each.scene() for each in plan]
    if any(text in ("<script>", "<line>") for scene in scenes for text in (scene.script, *scene.dialogue)):
        raise ValueError("it repeats the form instead of filling it in")
    kept = letters("".join(line for scene in scenes for line in scene.dialogue) + "".join(s.script for s in scenes))
    for speech in speeches_of(story):
        if letters(speech) not in kept:
            raise ValueError(f"it leaves out the speech {json.dumps(speech, ensure_ascii=False)}")
    return scenes


def letters(text: str) -> str:
    return re.sub(r"\W", "", text.casefold())
