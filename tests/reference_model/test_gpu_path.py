"""What a GPU runs, as far as a CPU can: packed attention, whole compiled blocks, the fallbacks and the budget."""

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from torch._dynamo.utils import counters

from manga109story.stories.layouts import WHOLE_PAGE
from reference_model import attention, memory, runs, starting, tokens, train
from reference_model.attention import Packed
from reference_model.batches import collate
from reference_model.config import PRESETS, configure
from reference_model.data import Example
from reference_model.devices import compiled_block
from reference_model.diffusion import losses
from reference_model.encoders import Encoders
from reference_model.layers import Block
from reference_model.model import Transformer
from testbed.stand_ins import SMALL, flash_attention_on_cpu

CPU = torch.device("cpu")
QUICK = {"depth": 1, "width": 32, "batch": 2, "steps": 2, "sample_steps": 1}
BOXES = [(0.1 * number, 0.05 * number, 0.3 + 0.1 * number, 0.4 + 0.07 * number) for number in range(8)]


def small(preset, precision="bf16"):
    return configure(preset, **SMALL | {"page_height": 128, "page_width": 96, "depth": 1, "precision": precision})


def batch_of(config, counts, words=5, compiled=False):
    """The first panel of each page lies wholly under a bubble."""
    torch.manual_seed(0)
    pages = []
    for count in [1] * len(counts) if config.draws_whole_page else counts:
        tensors = {f"caption{n}": torch.randn(words + n, config.text_width) for n in range(count)}
        tensors["mean"] = torch.randn(count, *config.shape)
        pages.append(Example(str(count), Image.new("RGB", (1, 1)), [""] * count, BOXES[:count], BOXES[:1], tensors))
    return collate(pages, 0, Encoders(config, CPU), compiled, dropout=0)


def gradient(config, batch, compiled=None):
    torch.manual_seed(0)
    model = Transformer(config)
    model.compiled = compiled
    losses(model, config, *batch).sum().backward()
    return {name: weight.grad for name, weight in model.named_parameters() if "to_k.bias" not in name}


def assert_near(found, expected):
    assert max((found[name] - each).norm() / each.norm() for name, each in expected.items()) < 0.05


@pytest.mark.parametrize("preset", ["paper", "paper-no-bubbles", "layout", "pixart"])
def test_packed_attention_in_bf16_gives_the_plain_paths_gradients(preset):
    expected = gradient(small(preset, "fp32"), batch_of(small(preset, "fp32"), [3, 1, 8]))
    with flash_attention_on_cpu():
        batch = batch_of(small(preset), [3, 1, 8])
        assert isinstance(batch.panels.tokens.within_panel, Packed)
        assert_near(gradient(small(preset), batch), expected)


@pytest.mark.parametrize("preset", ["paper", "layout"])
def test_each_kind_of_block_is_one_graph_for_every_batch(preset):
    config, compiled = small(preset), compiled_block(Block.forward)
    expected = gradient(small(preset, "fp32"), batch_of(small(preset, "fp32"), [2, 5]))
    torch.compiler.reset()
    counters.clear()
    with flash_attention_on_cpu(), torch.compiler.set_stance(force_backend="aot_eager"):
        assert_near(gradient(config, batch_of(config, [2, 5], compiled=True), compiled), expected)
        for counts, words in ([8, 1, 3], 2), ([2], 40), *[([1], 1)] * (preset == "paper"):
            gradient(config, batch_of(config, counts, words, compiled=True), compiled)
    assert (counters["stats"]["unique_graphs"], counters["graph_break"]) == (2, {})


def test_a_device_without_flash_attention_takes_the_plain_path_and_says_so_once(shards, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("reference_model.devices.has_bf16", lambda _: True)
    train("tiny", shards=shards, run=tmp_path / "plain", **QUICK)
    monkeypatch.setattr(tokens, "PACKING_DEVICES", ("cpu",))
    attention.can_pack.cache_clear()
    train("tiny", shards=shards, run=tmp_path / "tried", **QUICK)
    attention.can_pack.cache_clear()
    assert capsys.readouterr().err.count("Packed attention does not run here") == 1
    assert (tmp_path / "tried" / runs.MODEL).read_bytes() == (tmp_path / "plain" / runs.MODEL).read_bytes()


def test_a_compiler_that_fails_costs_only_speed_and_says_so_once(shards, tmp_path, monkeypatch, capsys):
    def broken(*_):
        raise RuntimeError("no working Triton")

    train("tiny", shards=shards, run=tmp_path / "plain", **QUICK)
    monkeypatch.setattr(starting, "compiled_block", lambda forward: torch.compile(forward, backend=broken))
    train("tiny", shards=shards, run=tmp_path / "tried", compile=True, **QUICK)
    (note,) = [line for line in capsys.readouterr().err.splitlines() if "torch.compile failed" in line]
    assert "no working Triton" in note
    assert (tmp_path / "tried" / runs.MODEL).read_bytes() == (tmp_path / "plain" / runs.MODEL).read_bytes()


@pytest.mark.parametrize("preset", ["paper", "layout"])
@pytest.mark.parametrize(("gib", "recompute", "on_cpu"), [(78, False, False), (38, False, False), (21.5, True, True)])
def test_the_budget_takes_the_fastest_way_in_which_any_page_fits(preset, gib, recompute, on_cpu):
    budget = memory.budget(PRESETS[preset], 1_057_246_880, gib * memory.GIB, lean=True)
    assert (budget.recompute, budget.average_on_cpu) == (recompute, on_cpu)
    assert budget.tokens >= memory.page_tokens(PRESETS[preset], [WHOLE_PAGE] * 8)


@pytest.mark.parametrize(("asked", "planned"), [(40, 30), (20, 20)])
def test_no_more_memory_is_planned_for_than_the_encoders_left(asked, planned, shards, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(starting, "_free_memory", lambda _: 30 * memory.GIB)
    train("tiny", shards=shards, run=tmp_path, gpu_memory=asked, **QUICK | {"steps": 0})
    assert f"With {planned}.0 GiB free" in capsys.readouterr().err


@given(st.lists(st.tuples(*[st.floats(0, 1)] * 4), min_size=1, max_size=8))
def test_the_tokens_that_are_planned_for_are_those_that_the_model_gets(boxes):
    config = small("layout")
    tensors = {f"caption{n}": torch.ones(1, 1) for n in range(len(boxes))}
    tensors["mean"] = torch.ones(len(boxes), *config.shape)
    page = Example("page", Image.new("RGB", (1, 1)), [], boxes, [], tensors)
    slots = collate([page], 0, Encoders(config, CPU), dropout=0).panels.tokens.slot
    planned = memory.page_tokens(config, boxes) - len(boxes) * memory.CAPTION_SHARE * config.max_tokens
    assert (slots < len(boxes) * 48).sum() == round(planned)
