"""The presets. They share one model, one training loop and one sampler, and differ in these values alone."""

from pathlib import Path
from typing import Any, Literal, Self

from pydantic import ConfigDict, Field, PositiveFloat, PositiveInt, ValidationError, field_validator, model_validator

from manga109story.errors import UsageError, first_fault
from manga109story.schema import Record
from manga109story.storage import files

Preset = Literal["paper", "paper-no-bubbles", "pixart", "layout", "tiny", "tiny-layout", "example"]

PIXELS, RANDOM = "pixels", "random"
LATENT_CHANNELS, LATENT_CELL = 4, 8  # Of the Stable Diffusion VAEs: a cell of 4 numbers stands for 8×8 pixels.
AS_WRITTEN = {"romanise": False, "lowercase": False}  # How runs and encodings that do not record these treat text.
ENCODING = ("page_height", "page_width", "vae", "text_encoder", "text_width", "max_tokens", *AS_WRITTEN)
MAY_CHANGE = ("steps", "sample_steps", "guidance")  # No step's result depends on these, so a resumed run may.


class Config(Record):
    """The defaults are the paper's (section 5.1). docs/reproducing.md says where it is silent."""

    model_config = ConfigDict(allow_inf_nan=False, use_attribute_docstrings=True)

    preset: Preset = "paper"

    page_height: PositiveInt = 512
    """Pages are resized to this height."""
    page_width: PositiveInt = 384
    """Pages are resized to this width."""
    vae: str = "CompVis/stable-diffusion-v1-4/vae"
    """The VAE (a folder, or OWNER/NAME[/SUBFOLDER] on the Hub), or `pixels` for none."""
    text_encoder: str = "maxin-cn/Latte-1/text_encoder"
    """The T5 (a folder, or OWNER/NAME[/SUBFOLDER] on the Hub)."""
    max_tokens: int = Field(300, ge=2)
    """Captions are cut to this many tokens."""
    romanise: bool = True
    """Write what T5 cannot read, such as Japanese, in letters that it can."""
    lowercase: bool = True
    """Put captions in lower case, as Latte and PixArt-Σ do."""

    tokens: Literal["canvas", "box", "page"] = "canvas"
    """What is drawn: a page-sized canvas for each panel, only each panel's box, or the page as one picture."""
    init: str = "maxin-cn/Latte-1/transformer"
    """A run or a diffusers transformer to start from (a path, or OWNER/NAME[/SUBFOLDER] on the Hub), or `random`."""
    depth: PositiveInt = 28
    """Pairs of an intra-panel and an inter-panel block."""
    width: int = Field(1152, gt=0, multiple_of=4)
    """The transformer's width."""
    heads: PositiveInt = 16
    """Attention heads."""
    patch: PositiveInt = 2
    """The side of a token, in latent cells or pixels."""
    text_width: PositiveInt = 4096
    """The width of the T5's output."""
    references: float = Field(0, ge=0, le=1)
    """The share of pages trained with each character's box, and its picture from another page."""
    refiner: int = Field(0, ge=0)
    """The width of the convolutions that finish a panel's pixels; 0 is none."""
    conditions: tuple[str, ...] = ()
    """Conditioning signals besides the captions, by their names in conditions.py."""

    predict: Literal["noise", "image"] = "noise"
    """The noise on Latte's schedule, or the clean image under flow matching."""
    signal: float = 0
    """Under flow matching, the mean logit of the image's weight. Lower is noisier."""
    mask_bubbles: bool = False
    """The intra-panel mask: leave bubbles and texts out of attention and the loss."""
    caption_dropout: float = Field(0.1, ge=0, le=1)
    """The share of pages trained with blank captions, for guidance."""

    steps: int = Field(100_000, ge=0)
    """Train until this step."""
    batch: PositiveInt = 8
    """Pages a step, over all processes."""
    optimizer: Literal["adamw", "muon"] = "adamw"
    """AdamW alone, or with Muon for the layers' matrices."""
    learning_rate: PositiveFloat = 1e-4
    """The peak rate."""
    warmup: int = Field(0, ge=0)
    """Steps over which the rate rises."""
    decay: int = Field(0, ge=0)
    """Steps over which the rate falls to its floor; 0 keeps it constant."""
    ema: float = Field(0.9999, ge=0, lt=1)
    """The decay of the averaged weights, which are the ones that draw."""
    precision: Literal["bf16", "fp32"] = "bf16"
    """Of the transformer's arithmetic. Hardware without bf16 uses fp32."""
    seed: int = 0
    """Fixes the start, the order of pages and the noise."""

    sample_steps: int = Field(50, ge=1, le=1000)
    """Denoising steps when drawing."""
    guidance: float = Field(7.5, ge=0)
    """Classifier-free guidance when drawing; 1 is none."""

    @field_validator("vae", "text_encoder", "init", mode="before")
    @classmethod
    def _found_from_any_folder(cls, name: Path | str) -> str:
        path = files.named(name)
        return str(path.resolve() if name not in (PIXELS, RANDOM) and path.exists() else name)

    @model_validator(mode="after")
    def _settings_fit(self) -> Self:
        if self.width % self.heads:
            raise ValueError(f"the width, {self.width}, is no multiple of the {self.heads} heads")
        if self.page_height % (side := self.cell * self.patch) or self.page_width % side:
            raise ValueError(f"the page's height and width must be multiples of a token's {side} pixels")
        if (self.conditions or self.references) and self.draws_whole_page:
            raise ValueError("conditions and references describe panels, and it draws the page as one picture")
        if self.refiner and (self.vae != PIXELS or self.patch % 2):
            raise ValueError("the refiner works on pixels, in patches with an even side")
        return self

    @property
    def draws_whole_page(self) -> bool:
        """Whether a page is one picture with one joined caption, and has no panels."""
        return self.tokens == "page"

    @property
    def draws_in_boxes(self) -> bool:
        """Whether only the tokens in a panel's box exist, so that drawing needs a layout."""
        return self.tokens == "box"

    @property
    def cell(self) -> int:
        """The pixels along one side of what the model sees as one point."""
        return 1 if self.vae == PIXELS else LATENT_CELL

    @property
    def shape(self) -> tuple[int, int, int]:
        """The channels, rows and columns of one canvas, as the model sees it."""
        return 3 if self.vae == PIXELS else LATENT_CHANNELS, self.page_height // self.cell, self.page_width // self.cell

    @property
    def size(self) -> tuple[int, int]:
        return self.page_width, self.page_height

    @property
    def encoding(self) -> dict[str, Any]:
        """What `encode` depends on. Format 1 did not know the settings in `AS_WRITTEN`, so they appear only if true."""
        settings = self.model_dump(include=set(ENCODING)).items() - AS_WRITTEN.items()
        return dict(sorted(settings)) | {"whole_page": self.draws_whole_page}

    def changed(self, **changes: Any) -> "Config":
        """A checked copy. None leaves a value as it is."""
        try:
            return Config(**self.model_dump() | {name: value for name, value in changes.items() if value is not None})
        except ValidationError as error:
            raise UsageError(f"The preset {self.preset} cannot have this setting. {first_fault(error)}.") from None


PAPER = Config()
TINY = PAPER.changed(
    preset="tiny",
    page_height=64,
    page_width=48,
    vae=PIXELS,
    text_encoder="google-t5/t5-small",
    max_tokens=32,
    lowercase=False,
    init=RANDOM,
    depth=4,
    width=128,
    heads=4,
    patch=16,
    text_width=512,
    predict="image",
    signal=-2,
    steps=6000,
    batch=16,
    optimizer="muon",
    learning_rate=2.5e-3,
    warmup=30,
    decay=6000,
    ema=0.995,
    sample_steps=20,
    guidance=1,
)
PRESETS: dict[str, Config] = {
    each.preset: each
    for each in (
        PAPER,
        PAPER.changed(preset="paper-no-bubbles", mask_bubbles=True),
        PAPER.changed(
            preset="pixart",
            tokens="page",
            init="PixArt-alpha/PixArt-Sigma-XL-2-512-MS/transformer",
            vae="PixArt-alpha/pixart_sigma_sdxlvae_T5_diffusers/vae",
            text_encoder="PixArt-alpha/pixart_sigma_sdxlvae_T5_diffusers/text_encoder",
            steps=314_760,  # The paper's 120 epochs of 20,979 pages.
            guidance=4.5,
        ),
        PAPER.changed(preset="layout", tokens="box", mask_bubbles=True, references=0.5),
        TINY,
        TINY.changed(
            preset="tiny-layout",
            tokens="box",
            mask_bubbles=True,
            references=0.5,
            page_height=128,
            page_width=96,
            patch=8,
            signal=-1,
            heads=2,
            steps=3000,
            decay=3000,
            batch=8,
            guidance=2,
        ),
        TINY.changed(
            preset="example",
            tokens="box",
            mask_bubbles=True,
            references=1,
            caption_dropout=0,
            refiner=32,
            page_height=384,
            page_width=288,
            depth=2,
            width=192,
            heads=3,
            steps=3500,
            decay=3500,
            batch=4,
        ),
    )
}


def configure(preset: str, stored: dict[str, Any] | None = None, /, **changes: Any) -> Config:
    """`stored` holds the settings of a run or of encoded shards, which may be older than the preset's own."""
    if preset not in PRESETS:
        raise UsageError(f"There is no preset named {preset!r}. The presets are: {', '.join(PRESETS)}.")
    kept = {name: (AS_WRITTEN | stored).get(name) for name in (*AS_WRITTEN, "references")} if stored else {}
    return PRESETS[preset].changed(**kept).changed(**changes)


def differences(stored: dict[str, Any], asked: dict[str, Any]) -> str:
    return "; ".join(f"{key} {stored.get(key)!r}, not {asked[key]!r}" for key in asked if stored.get(key) != asked[key])
