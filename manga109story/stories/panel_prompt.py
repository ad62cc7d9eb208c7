"""What a text-to-image model is told about one panel."""

from bisect import bisect_left
from collections.abc import Callable, Sequence

from manga109story.stories.generator import Figure
from manga109story.stories.layouts import Fractions
from manga109story.stories.names import is_name
from manga109story.stories.speech import SPEAKER, speeches

STYLE = "Black and white manga illustration, clean ink lines and screentone."
AVOIDED = "text, letters, speech bubble, watermark, signature, border, multiple panels, photo"
SOMETHING_IN_JAPANESE = "何か"
PLACES = ("on the left", "in the middle", "on the right")


def prompt_parts(
    style: str, script: str, box: Fractions, figures: Sequence[Figure], references: Sequence[Figure]
) -> list[str]:
    """The style, the script, and a sentence on each figure. `references` are those whose pictures go with it."""
    parts = [style, without_speech(script)]
    for figure in figures:
        facts = [figure.look.rstrip(". ")] if figure.look else []
        if figure in references:
            facts.append(f"drawn exactly like the character in image {references.index(figure) + 1}")
        if facts and len(figures) > 1:
            across = ((figure.box[0] + figure.box[2]) / 2 - box[0]) / (box[2] - box[0])
            facts.append(PLACES[min(max(int(across * 3), 0), 2)])
        parts += [f"{figure.name}: {', '.join(facts)}."] if facts else []
    return [" ".join(part.split()) for part in parts if part.strip()]


def without_speech(script: str) -> str:
    """A model would write the words into its picture, under our bubbles."""
    text, position = "", 0
    for speech in speeches(script):
        text, position = text + script[position : speech.start], speech.stop
        if speaker := SPEAKER.match(script, speech.start):
            text += f"{speaker[1]} speaks." if is_name(speaker[1]) else ""  # A narrator or a sound is not to be drawn.
        elif script[speech.start] in "「｢『":
            text += SOMETHING_IN_JAPANESE if script[position:].startswith(("と", "って")) else ""
        elif text.rstrip().endswith(":"):
            text = text.rstrip(": ") + " speaks."
        elif not text.rstrip().endswith((".", "!", "?")) and text.strip():  # It is a verb's object.
            text += "something." if speech.ends_sentence else "something"
    return (text + script[position:]).strip() or ("Someone speaks." if position else "")


def shortened(parts: Sequence[str], fits: Callable[[str], bool]) -> str:
    """The longest prompt that fits. The longest parts lose their ends, so that no part is lost whole."""

    def prompt(letters: int) -> str:
        return " ".join(part[:letters] for part in parts)

    lengths = range(1, max(map(len, parts), default=0) + 1)
    return prompt(bisect_left(lengths, True, key=lambda letters: not fits(prompt(letters))))
