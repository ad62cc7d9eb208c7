"""Reading stored results, and making sure that they may stand in one table."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import combinations
from pathlib import Path

from pydantic import ValidationError

from manga109story.errors import Manga109StoryError, UsageError, check_format, first_fault
from manga109story.schema import Versioned
from manga109story.scoring import GIVEN
from manga109story.scoring.report import FORMAT, Evaluation
from manga109story.storage import files

MOST_CHARACTERS = files.MEGABYTE  # A result has about 4,000.
NETWORKS = {"clip": ["clip_i"], "dino": ["fd_dinov2"], "siglip": ["script_match", "character_match"]}
DIGESTS = {
    "pictures": "their real pages are different pictures",
    "annotations": "their pages have different boxes for panels or characters",
    "looks": "their figures were given with different names or looks",
}


def read_results(names: Sequence[Path | str]) -> dict[str, Evaluation]:
    """By the label of each in a table: its system's name, or where two share that, the path that it was named by."""
    if not names:
        raise UsageError("Name at least one result: a folder that `evaluate` wrote, or its results.json.")
    results = {files.as_text(name): _read(name) for name in names}
    for (first, one), (second, other) in combinations(results.items(), 2):
        if reasons := list(_differences(one, other)):
            raise Manga109StoryError(
                f"{first} and {second} cannot be compared: {'; '.join(reasons)}. "
                "Run `evaluate` for both with the same --shards, --limit, --given and networks."
            )
    times = Counter(label for name, each in results.items() for label in {name, each.system})
    return {each.system if times[each.system] == 1 else name: each for name, each in results.items()}


def _read(name: Path | str) -> Evaluation:
    path = files.named(name)
    path = path / "results.json" if path.is_dir() else path
    advice = "Name a folder that `evaluate` wrote, or its results.json."
    if not path.is_file():
        raise Manga109StoryError(f"There is no {path}. {advice}")
    text = files.read_typed(path, MOST_CHARACTERS)
    try:
        check_format(path, "result", Versioned.model_validate_json(text).format, FORMAT)
        result = Evaluation.model_validate_json(text)
    except ValidationError as error:
        raise Manga109StoryError(f"{path} is not a result ({first_fault(error)}). {advice}") from None
    # The pages beside a renamed file, or one in earlier/, are those of another result.
    return result.model_copy(update={"folder": path.parent if path.name == "results.json" else path})


def _differences(one: Evaluation, other: Evaluation) -> Iterator[str]:
    if reason := _other_inputs(one, other):
        yield reason
    for network, metrics in NETWORKS.items():
        first, second = (each.settings.get(network) for each in (one, other))
        if first != second and _computed(one) & _computed(other) & set(metrics):
            yield f"they were scored with different --{network} ({first} and {second})"


def _other_inputs(one: Evaluation, other: Evaluation) -> str | None:
    """The first difference, since the later ones mostly follow from it."""
    ours, theirs, captions = one.inputs, other.inputs, f"{one.captions} and {other.captions}"
    if one.ids_digest != other.ids_digest:
        first, second = (f"{each.pages} of {', '.join(each.test_books)}" for each in (one, other))
        return f"they score different test pages ({first}, and {second})"
    if not ours and not theirs:
        return None if one.captions == other.captions else f"they have different caption sets ({captions})"
    if not ours or not theirs:
        return f"the {'second' if ours else 'first'} is from release 0.1.0, which did not record a system's inputs"
    if ours.given != theirs.given:
        return f"the first was given {GIVEN[ours.given]}, and the second {GIVEN[theirs.given]}"
    if ours.scripts != theirs.scripts:
        return f"their scripts differ (caption sets {captions})"
    return next((why for name, why in DIGESTS.items() if getattr(ours, name) != getattr(theirs, name)), None)


def _computed(result: Evaluation) -> set[str]:
    return {name for name, score in result.metrics.items() if score.value is not None}
