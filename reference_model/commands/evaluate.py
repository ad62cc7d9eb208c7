"""The `evaluate` command."""

from pathlib import Path

from manga109story.errors import UsageError
from manga109story.scoring import CLIP, DINO, SIGLIP, Given
from manga109story.scoring.report import Evaluation
from manga109story.storage import files


def evaluate(
    *,
    shards: Path | str,
    run: Path | str | None = None,
    images: Path | str | None = None,
    out: Path | str | None = None,
    limit: int | None = None,
    given: Given = "all",
    seed: int = 0,
    steps: int | None = None,
    guidance: float | None = None,
    lora: Path | str | None = None,
    style: str | None = None,
    whole_page: bool = False,
    inception: Path | str | None = None,
    clip: str = CLIP,
    dino: str = DINO,
    siglip: str = SIGLIP,
    unseen_books: list[str] | None = None,
    vae: Path | str | None = None,
    text_encoder: Path | str | None = None,
) -> Evaluation | None:
    """Score a model, or any system's pages, against the test pages. A rerun resumes, and a launcher's processes share.

    Args:
        shards: The folder or URL of `manga109story shards`.
        run: The folder of `train`, a model file in it, `example`, a diffusers model, or OWNER/NAME on the Hub.
        images: A folder with a picture for each test page, named by its id. See `prompts`.
        out: The folder for the results, instead of evaluation/<the name of the run or images>.
        limit: Score only this many test pages.
        given: What the system draws from: the scripts, real layout and figures, or as in the paper the scripts alone.
        seed: With a page's id, it fixes that page's noise.
        steps: Denoising steps, instead of the model's own number.
        guidance: Classifier-free guidance, instead of the model's own.
        lora: A LoRA for a diffusers model.
        style: Words to put before each prompt of a diffusers model.
        whole_page: Have a diffusers model draw each page as one picture, as in the paper's Table 1.
        inception: A copy of inception-2015-12-05.pt for FID and KID, instead of downloading it.
        clip: The CLIP for CLIP-I: a folder, or OWNER/NAME on the Hub.
        dino: The DINOv2: a folder, or OWNER/NAME on the Hub.
        siglip: The SigLIP that judges scripts and characters: a folder, or OWNER/NAME on the Hub.
        unseen_books: Test books that you know the run never saw, if it does not record its training books.
        vae: Where the run's VAE is, if it has moved.
        text_encoder: Where the run's T5 is, if it has moved.
    """
    if (run is None) == (images is None) or (limit is not None and limit < 1):
        raise UsageError("Give one of --run RUN and --images DIR, and a --limit of at least 1 if any.")
    if images and not files.named(images).is_dir():
        raise UsageError(f"--images {images} is not a folder. Name the one that holds a picture for each test page.")
    if images and (lora or whole_page or (steps, guidance, style) != (None, None, None)):
        raise UsageError(
            "--steps, --guidance, --lora, --style and --whole-page are for --run. --images are drawn already."
        )
    from manga109story.scoring import evaluation, systems
    from manga109story.scoring.job import plan

    job = plan(shards, run or images or "", out, limit, given, lora, whole_page)
    from reference_model import processes

    is_first = processes.process().is_main_process  # This also gives each process its own GPU.
    if run:
        from reference_model.commands.generators import load_generator

        generator = load_generator(
            run,
            steps=steps,
            guidance=guidance,
            lora=lora,
            style=style,
            whole_page=whole_page,
            vae=vae,
            text_encoder=text_encoder,
        )
        generator.check_held_out(shards, unseen_books or [])
        system = systems.from_generator(generator, job, seed)
        if kept := len(job.ids) - len(system.to_draw):
            processes.say(f"Resuming: {kept} of the {len(job.ids)} pages are drawn already.")
        generator.expect(system.to_draw[name] for name in processes.own_share(job.ids) if name in system.to_draw)
    else:
        system = systems.from_pictures(files.named(images or ""), job.ids)
    result = evaluation.run(job, system, inception, clip, dino, siglip, processes.spread, saves=is_first)
    if run:
        processes.say(*generator.script_notes([script for each in job.inputs.values() for script in each.scripts]))
    return result
