from dataclasses import replace

import pytest
import torch
from diffusers import LatteTransformer3DModel, PixArtTransformer2DModel
from einops import rearrange
from torch.utils.flop_counter import FlopCounterMode

from reference_model.config import PRESETS, configure
from reference_model.diffusion import losses
from reference_model.model import Transformer
from reference_model.tokens import Panels
from testbed.stand_ins import SMALL, rival

ROWS, COLUMNS = 8, 6


def small(preset="paper", **changes):
    torch.manual_seed(0)
    model = Transformer(configure(preset, **SMALL | {"page_height": 64, "page_width": 48} | changes)).double()
    if preset == "layout":
        torch.nn.init.normal_(model.box_embed)
    return model


def inputs(*counts):
    total = sum(counts)
    everywhere = torch.ones(total, 1, ROWS, COLUMNS, dtype=torch.bool)
    captions = [torch.randn(2 + number, SMALL["text_width"]).double() for number in range(total)]
    panels = Panels(list(counts), captions, everywhere, everywhere.clone())
    return torch.randn(total, 4, ROWS, COLUMNS).double(), torch.randint(1000, (len(counts),)), panels


def part(panels, counts, rows):
    return Panels(counts, panels.captions[rows], panels.inside[rows], panels.visible[rows])


def same(a, b):
    return torch.allclose(a, b, atol=1e-10, rtol=0)


def changed_panels(a, b):
    return [number for number in range(len(a)) if not same(a[number], b[number])]


def test_with_the_same_weights_it_equals_latte():
    model = small()
    latte = rival(LatteTransformer3DModel, model.config, video_length=5).double()
    model.load_state_dict(latte.state_dict())
    x, time, panels = inputs(5, 5)
    captions = torch.randn(2, 7, SMALL["text_width"]).double()  # Latte has one caption for all its frames.

    expected = latte(rearrange(x, "(b k) c h w -> b c k h w", b=2), time, captions).sample

    found = model(x, time, replace(panels, captions=[caption for caption in captions for _ in range(5)]))
    assert same(found, rearrange(expected, "b c k h w -> (b k) c h w")[:, :4])


def test_with_the_same_weights_pixart_equals_diffusers_own_with_its_captions_padded():
    model = small("pixart")
    pixart = rival(PixArtTransformer2DModel, model.config).double()
    model.load_state_dict(pixart.state_dict())
    x, time, panels = inputs(1, 1, 1)
    padded = torch.nn.utils.rnn.pad_sequence(panels.captions, batch_first=True)

    expected = pixart(x, padded, time, encoder_attention_mask=padded.any(-1)).sample

    assert same(model(x, time, panels), expected[:, :4])


@pytest.mark.parametrize(
    ("preset", "kind", "parameters", "added"),
    [
        ("paper", LatteTransformer3DModel, 1_057_246_880, {}),
        (
            "layout",
            LatteTransformer3DModel,
            1_057_246_880,
            {"box_embed": (1152, 4), "figure_embed.weight": (1152, 1536)},
        ),
        ("pixart", PixArtTransformer2DModel, 610_856_096, {}),
    ],
)
def test_at_full_size_the_parameters_have_the_pretrained_names_and_shapes(preset, kind, parameters, added):
    with torch.device("meta"):
        ours, theirs = Transformer(PRESETS[preset]).state_dict(), rival(kind, PRESETS[preset]).state_dict()
    assert {name: each.shape for name, each in ours.items()} == {n: each.shape for n, each in theirs.items()} | added
    assert sum(ours[name].numel() for name in theirs) == parameters


def test_leaving_padded_panels_out_equals_latte_with_the_papers_inter_panel_mask():
    model = small()
    latte = rival(LatteTransformer3DModel, model.config, video_length=8).double()
    model.load_state_dict(latte.state_dict())
    present = (torch.arange(8) < 3).expand(ROWS * COLUMNS // 4, 1, 8)
    for block in latte.temporal_transformer_blocks:
        block.register_forward_pre_hook(lambda _, arguments: (arguments[0], present, *arguments[2:]))
    x, time, panels = inputs(8)
    caption = panels.captions[0]

    expected = rearrange(
        latte(rearrange(x, "k c h w -> 1 c k h w"), time, caption[None]).sample, "1 c k h w -> k c h w"
    )

    assert same(model(x[:3], time, replace(part(panels, [3], slice(3)), captions=[caption] * 3)), expected[:3, :4])


def test_masked_padding_panels_do_not_change_the_loss():
    model = small()
    clean, _, panels = inputs(8)
    noise, quantiles = torch.randn_like(clean), torch.rand(1)
    panels.visible[3:] = False
    padded = losses(model, model.config, clean, noise, quantiles, panels)
    assert same(padded, losses(model, model.config, clean[:3], noise[:3], quantiles, part(panels, [3], slice(3))))


@pytest.mark.parametrize("preset", ["paper-no-bubbles", "layout"])
@pytest.mark.parametrize("counts", [(1,), (3, 1, 2)])
def test_masked_tokens_change_neither_the_other_outputs_nor_the_loss(preset, counts):
    model = small(preset)
    x, time, panels = inputs(*counts)
    panels.visible[:, :, :2, :2] = False  # In every panel, so that this position has no key left across panels.
    panels.visible[0, :, 4:, 2:] = False
    other = torch.where(panels.visible, x, 100 * torch.randn_like(x))
    noise, quantiles = torch.randn_like(x), torch.rand(len(counts))

    before, after = model(x, time, panels), model(other, time, panels)

    assert after.isfinite().all()
    assert same(before * panels.visible, after * panels.visible)
    assert not same(before, after)
    assert same(*(losses(model, model.config, each, noise, quantiles, panels) for each in (x, other)))


def test_a_page_that_is_wholly_masked_has_no_loss_and_a_finite_gradient():
    model = small("paper-no-bubbles")
    x, _, panels = inputs(2)
    panels.visible[:] = False
    loss = losses(model, model.config, x, torch.randn_like(x), torch.rand(1), panels)
    loss.backward()
    assert loss == 0
    assert all(weight.grad.isfinite().all() for weight in model.parameters())


@pytest.mark.parametrize("preset", ["paper", "layout"])
def test_a_caption_reaches_other_panels_of_its_page_only_through_inter_panel_blocks(preset):
    model = small(preset)
    x, time, panels = inputs(3, 2)
    other = replace(panels, captions=[each + (number == 1) for number, each in enumerate(panels.captions)])
    assert changed_panels(model(x, time, panels), model(x, time, other)) == [0, 1, 2]
    del model.temporal_transformer_blocks[:]
    assert changed_panels(model(x, time, panels), model(x, time, other)) == [1]


@pytest.mark.parametrize("preset", ["paper", "layout"])
def test_a_page_gives_the_same_result_alone_and_in_a_batch(preset):
    model = small(preset)
    x, time, panels = inputs(2, 4, 1)
    panels.inside[3:, :, 3:] = False
    assert same(model(x, time, panels)[2:6], model(x[2:6], time[1:2], part(panels, [4], slice(2, 6))))


def halves():
    x, time, panels = inputs(2)
    panels.inside[0, :, 4:] = panels.inside[1, :, :4] = False
    return x, time, panels


def test_in_a_layout_only_the_tokens_inside_boxes_exist():
    model = small("layout")
    x, time, panels = halves()
    assert same(model(x, time, panels), model(torch.where(panels.inside, x, torch.nan), time, panels))

    def cost(each):
        with FlopCounterMode(display=False) as counter:
            model(x, time, each)
        return counter.get_total_flops()

    assert cost(panels) < 0.6 * cost(replace(panels, inside=panels.visible))


def test_in_a_layout_panels_see_each_other_across_the_whole_page():
    model = small("layout")
    x, time, panels = halves()
    assert changed_panels(model(x, time, panels), model(torch.stack([x[0], -x[1]]), time, panels)) == [0, 1]


def test_in_a_layout_the_model_sees_where_in_a_token_the_box_ends():
    model = small("layout")
    x, time, panels = halves()
    before = model(x, time, panels)
    panels.inside[0, :, 3] = False
    assert not same(before[0, :, :3], model(x, time, panels)[0, :, :3])
