"""The `redraw` command."""

from pathlib import Path

from manga109story.stories.generator import Generator
from manga109story.stories.page_files import Generated


def redraw(
    run: Path | str,
    page: Path | str,
    /,
    *,
    panel: int,
    out: Path | str,
    script: str | None = None,
    seed: int | None = None,
    font: Path | str | None = None,
    vae: Path | str | None = None,
    text_encoder: Path | str | None = None,
) -> Generated:
    """Draw one panel of a generated page again. The others stay the same, pixel for pixel.

    Args:
        run: The folder of `train`, a model file in it, or OWNER/NAME on the Hub.
        page: A PNG that `generate` or `redraw` wrote, with its .json beside it.
        panel: Which panel, counted from 1 in reading order.
        out: The PNG to write. It may be the page itself.
        script: The panel's new script. On a lettered page, its speeches become the panel's dialogue.
        seed: By default, one more than the panel's last.
        font: A TTF or OTF file for the dialogue, instead of the page's.
        vae: Where the run's VAE is, if it has moved.
        text_encoder: Where the run's T5 is, if it has moved.
    """
    from manga109story.stories.redrawing import redraw_panel

    def load() -> Generator:
        from reference_model.commands.run_generator import RunGenerator  # Bad input should not wait for torch.

        return RunGenerator(run, vae=vae, text_encoder=text_encoder)

    return redraw_panel(load, page, panel, out, script=script, seed=seed, font=font)
