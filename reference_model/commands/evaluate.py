"""The `evaluate` command."""

from pathlib import Path

from manga109story.errors import Manga109StoryError, UsageError
from manga109story.scoring import CLIP, DINO
from manga109story.scoring.report import Evaluation, check_folder
from manga109story.shard_format import read_manifest
from manga109story.storage import files


def evaluate(
    *,
    shards: Path | str,
    run: Path | str | None = None,
    images: Path | str | None = None,
    out: Path | str | None = None,
    limit: int | None = None,
    seed: int = 0,
    inception: Path | str | None = None,
    clip: str = CLIP,
    dino: str = DINO,
) -> Evaluation | None:
    """Score a run, or any system's pages, against the test pages. Under a launcher, the processes share them.

    Args:
        shards: The folder or URL of `manga109story shards`.
        run: The folder of `train`, its model file, or OWNER/NAME on the Hub.
        images: A folder with a picture for each test page, named by its id. See `prompts`.
        out: The folder for the results, instead of evaluation/<the name of the run or images>.
        limit: Score only this many test pages.
        seed: With a page's id, it fixes that page's noise.
        inception: A copy of inception-2015-12-05.pt for FID and KID, instead of downloading it.
        clip: The CLIP for CLIP-I: a folder, or OWNER/NAME on the Hub.
        dino: The DINOv2: a folder, or OWNER/NAME on the Hub.
    """
    if (run is None) == (images is None) or (limit is not None and limit < 1):
        raise UsageError("Give one of --run RUN and --images DIR, and a --limit of at least 1 if any.")
    manifest, source = read_manifest(shards), _source(run or images or "")
    if images and not source.is_dir():
        raise UsageError(f"--images {images} is not a folder. Name the one that holds a picture for each test page.")
    if not manifest.pages("test"):
        raise Manga109StoryError(f"{shards} has no test pages. Build with --test-books, and write the shards again.")
    folder = files.named(out or Path("evaluation", source.name))
    check_folder(folder, source)
    from manga109story.scoring import evaluation, systems
    from reference_model import processes

    leads = processes.process().is_main_process  # This also gives each process its own GPU.
    test = evaluation.first_pages(shards, "test", limit)
    ids = [page.id for page, _ in test]
    system = systems.from_run(run, seed) if run else systems.from_pictures(source, ids)
    # The reference has as many pages as the test, because a Fréchet distance's bias depends on their number.
    reference = evaluation.first_pages(shards, "train", len(test))
    scored = evaluation.score(system, test, reference, inception, clip, dino)
    if not leads:
        return None
    result = Evaluation(
        system=files.as_text(source.name),
        source=files.as_text(source),
        preset=system.preset,
        settings={"clip": clip, "dino": dino} | system.settings,
        captions=manifest.captions,
        test_books=sorted({page.book for page, _ in test}),
        pages=len(ids),
        ids_digest=files.digest(sorted(ids)),
        uncaptioned=manifest.uncaptioned_test_pages,
        layout_size=scored.layout_size,
        metrics=scored.metrics,
        folder=folder,
    )
    result.save(ids, scored.drawn, [image for _, image in test])
    return result


def _source(name: Path | str) -> Path:
    """One spelling for a system: its folder or published file, or its name on the Hub."""
    path = files.named(name)
    path = path.parent if path.name == "model.safetensors" else path
    return path.resolve() if path.exists() else path
