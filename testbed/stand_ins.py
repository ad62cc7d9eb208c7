"""Small random models in the layout of the real ones, which are too large for a test."""

from diffusers import AutoencoderKL, LatteTransformer3DModel
from transformers import AutoTokenizer, T5Config, T5EncoderModel

from reference_model.config import TINY, configure

SMALL = {"depth": 2, "width": 32, "heads": 2, "text_width": 16, "precision": "fp32"}


def rival(kind, config, **more):
    """diffusers' own Latte or PixArt-Σ, with the published settings at the size of `config`."""
    return kind(
        num_attention_heads=config.heads,
        attention_head_dim=config.width // config.heads,
        num_layers=config.depth,
        cross_attention_dim=config.width,
        caption_channels=config.text_width,
        in_channels=4,
        out_channels=8,
        patch_size=2,
        sample_size=64,
        attention_bias=True,
        activation_fn="gelu-approximate",
        num_embeds_ada_norm=1000,
        norm_type="ada_norm_single",
        norm_elementwise_affine=False,
        norm_eps=1e-6,
        **more,
    )


def save_latte(folder):
    """Write a pipeline's folders, and return the settings that make a full-size preset use them."""
    rival(LatteTransformer3DModel, configure("paper", **SMALL)).save_pretrained(folder / "transformer")
    tokenizer = AutoTokenizer.from_pretrained(TINY.text_encoder)
    tokenizer.save_pretrained(folder / "tokenizer")
    t5 = T5Config(vocab_size=len(tokenizer), d_model=SMALL["text_width"], d_kv=8, d_ff=16, num_layers=1, num_heads=2)
    T5EncoderModel(t5).save_pretrained(folder / "text_encoder")
    AutoencoderKL(
        down_block_types=["DownEncoderBlock2D"] * 4,
        up_block_types=["UpDecoderBlock2D"] * 4,
        block_out_channels=[4] * 4,
        norm_num_groups=2,
    ).save_pretrained(folder / "vae")
    encoders = {"vae": folder / "vae", "text_encoder": folder / "text_encoder", "text_width": SMALL["text_width"]}
    return encoders | {"page_height": 64, "page_width": 48}
