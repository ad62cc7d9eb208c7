"""Small random models in the layout of the real ones, which are too large for a test, and a GPU's kernels."""

from contextlib import contextmanager
from unittest.mock import patch

import torch
from diffusers import AutoencoderKL, LatteTransformer3DModel
from transformers import AutoProcessor, AutoTokenizer, SiglipConfig, SiglipModel, T5Config, T5EncoderModel, set_seed

from manga109story.checking.judge import SIGLIP
from reference_model.attention import can_pack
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


def save_siglip(folder):
    """With the real one's tokenizer."""
    small = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 1, "num_attention_heads": 2}
    set_seed(0)
    SiglipModel(SiglipConfig(text_config=small, vision_config=small | {"patch_size": 56})).save_pretrained(folder)
    AutoProcessor.from_pretrained(SIGLIP).save_pretrained(folder)
    return str(folder)


@contextmanager
def flash_attention_on_cpu():
    """Take the GPU's packed path on a CPU. torch's own wrapper runs, down to FlashAttention's two kernels.

    Their stand-ins refuse what the real ones would, or would silently get wrong.
    """

    def attend(q, k, v, query_starts, key_starts, most_queries, most_keys):
        assert q.dtype == k.dtype == v.dtype == torch.bfloat16 and q.shape[-1] % 8 == 0
        assert q.ndim == k.ndim == 3 and k.shape == v.shape and q.stride(-1) == k.stride(-1) == v.stride(-1) == 1
        assert len(query_starts) == len(key_starts)
        for starts, x, most in (query_starts, q, most_queries), (key_starts, k, most_keys):
            assert starts.dtype == torch.int32 and starts.is_contiguous() and (starts[0], starts[-1]) == (0, len(x))
            assert 0 < starts.diff().min() <= starts.diff().max() <= most
        asking, answering = (torch.repeat_interleave(each.diff().long()) for each in (query_starts, key_starts))
        scores = torch.einsum("qhe,khe->hqk", q.float(), k.float()) / q.shape[-1] ** 0.5
        return scores.float().masked_fill(asking[:, None] != answering, -torch.inf)

    def forward(q, k, v, query_starts, key_starts, most_queries, most_keys, *_, **__):
        scores = attend(q, k, v, query_starts, key_starts, most_queries, most_keys)
        out = torch.einsum("hqk,khe->qhe", scores.softmax(-1), v.float()).to(q.dtype).contiguous()
        return out, scores.logsumexp(-1), torch.zeros(2, dtype=torch.uint64), torch.empty(0), torch.empty(0)

    def backward(gradient, q, k, v, out, _, query_starts, key_starts, most_queries, most_keys, *__, **___):
        weights = attend(q, k, v, query_starts, key_starts, most_queries, most_keys).softmax(-1)
        gradient, q, k, v, out = (each.float().transpose(0, 1) for each in (gradient, q, k, v, out))
        scores = weights * (gradient @ v.mT - (gradient * out).sum(-1, keepdim=True)) / q.shape[-1] ** 0.5
        gradients = scores @ k, scores.mT @ q, weights.mT @ gradient
        return tuple(each.transpose(0, 1).bfloat16().contiguous() for each in gradients)

    with (
        torch.library._scoped_library("aten", "IMPL") as kernels,
        patch("reference_model.devices.has_bf16", return_value=True),
        patch("reference_model.tokens.PACKING_DEVICES", ("cpu", "meta")),
    ):
        kernels.impl("_flash_attention_forward", forward, "CPU")
        kernels.impl("_flash_attention_backward", backward, "CPU")
        yield
    can_pack.cache_clear()
