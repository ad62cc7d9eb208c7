"""The `evaluate` command."""

from pathlib import Path

from manga109story.errors import UsageError
from manga109story.scoring import CLIP, DINO
from manga109story.scoring.report import Evaluation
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
    unseen_books: list[str] | None = None,
    vae: Path | str | None = None,
    text_encoder: Path | str | None = None,
) -> Evaluation | None:
    """Score a run, or any system's pages, against the test pages. Under a launcher, the processes share them.

    Args:
        shards: The folder or URL of `manga109story shards`.
        run: The folder of `train`, a model file in it, or OWNER/NAME on the Hub.
        images: A folder with a picture for each test page, named by its id. See `prompts`.
        out: The folder for the results, instead of evaluation/<the name of the run or images>.
        limit: Score only this many test pages.
        seed: With a page's id, it fixes that page's noise.
        inception: A copy of inception-2015-12-05.pt for FID and KID, instead of downloading it.
        clip: The CLIP for CLIP-I: a folder, or OWNER/NAME on the Hub.
        dino: The DINOv2: a folder, or OWNER/NAME on the Hub.
        unseen_books: Test books that you know the run never saw, if it does not record its training books.
        vae: Where the run's VAE is, if it has moved.
        text_encoder: Where the run's T5 is, if it has moved.
    """
    if (run is None) == (images is None) or (limit is not None and limit < 1):
        raise UsageError("Give one of --run RUN and --images DIR, and a --limit of at least 1 if any.")
    source = _source(run or images or "")
    if images and not source.is_dir():
        raise UsageError(f"--images {images} is not a folder. Name the one that holds a picture for each test page.")
    from manga109story.scoring import evaluation, systems
    from manga109story.shard_format.reader import scripts_of

    job = evaluation.plan(shards, source, out, limit)
    from reference_model import processes

    is_first = processes.process().is_main_process  # This also gives each process its own GPU.
    if run:
        from reference_model.commands.run_generator import RunGenerator

        generator = RunGenerator(run, vae=vae, text_encoder=text_encoder)
        generator.check_held_out(shards, job.manifest, unseen_books or [])
        own = processes.own_share([page for page, _ in job.test])
        generator.expect((scripts_of(page), None, systems.page_seed(seed, page.id), None) for page in own)
        system = systems.from_generator(generator, seed)
    else:
        system = systems.from_pictures(source, job.ids)
    return evaluation.run(job, system, inception, clip, dino, processes.spread, saves=is_first)


def _source(name: Path | str) -> Path:
    """One spelling for a system: its folder or published file, or its name on the Hub."""
    path = files.named(name)
    path = path.parent if path.name == "model.safetensors" else path
    return path.resolve() if path.exists() else path
