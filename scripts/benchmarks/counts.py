"""What a training step would take of a GPU, counted at full size on tensors that have shapes and no values.

python -m scripts.benchmarks.counts [--shards SHARDS] [--open-manga FOLDER]

The real step runs, on its packed path. Blocks are traced and split into what is kept and what is computed again as the
compiler does it, but no kernel is fused, so short-lived tensors count for more than they would. Nothing here is timed.
"""

import math
import weakref
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import islice
from pathlib import Path
from random import Random
from statistics import fmean
from unittest.mock import patch

import torch
import tyro
from accelerate import Accelerator
from torch._dynamo.utils import counters
from torch._subclasses import FakeTensorMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

from manga109story.shard_format import read_manifest
from manga109story.shard_format.reader import Tar
from manga109story.shard_format.stream import balanced
from manga109story.stories.layouts import WHOLE_PAGE
from reference_model import batches, memory, tokens
from reference_model.config import Config, configure
from reference_model.data import Stream
from reference_model.devices import compiled_block
from reference_model.diffusion import losses
from reference_model.encoders import Encoders
from reference_model.layers import Block
from reference_model.memory import GIB
from reference_model.model import Transformer
from reference_model.starting import initial_state
from reference_model.training import agreed, backward, update
from scripts.benchmarks import made_up
from scripts.benchmarks.training import real_layouts
from testbed.stand_ins import flash_attention_on_cpu

CARDS = {"80 GB": 78.5, "40 GB": 38.9, "24 GB": 21.5}  # GiB that are free once CUDA has started. An L4 has the least.
RANKS = 4
CPU, META = torch.device("cpu"), torch.device("meta")


class Memory(TorchDispatchMode):
    """The bytes of the tensors that were made under it and are still alive, and their peak."""

    supports_higher_order_operators = True

    def __init__(self) -> None:
        super().__init__()
        self.now = self.peak = 0
        self.seen: weakref.WeakSet = weakref.WeakSet()

    @classmethod
    def ignore_compile_internals(cls) -> bool:
        return True

    def __torch_dispatch__(self, operation: Callable, types: object, args: tuple = (), kwargs: dict | None = None):
        self.seen.update(each.untyped_storage() for each in tree_leaves((args, kwargs)) if torch.is_tensor(each))
        result = operation(*args, **kwargs or {})
        for storage in (each.untyped_storage() for each in tree_leaves(result) if torch.is_tensor(each)):
            if storage not in self.seen:
                self.seen.add(storage)
                self.add(storage.nbytes())
                weakref.finalize(storage, self.add, -storage.nbytes())
        return result

    def add(self, size: int) -> None:
        self.now += size
        self.peak = max(self.peak, self.now)


class FakeModel:
    """A preset's model on fake CPU tensors, since only those can be compiled and take autocast without a GPU."""

    def __init__(self, config: Config) -> None:
        self.config, self.mode = config, FakeTensorMode(allow_non_fake_inputs=True)
        with self.mode:
            self.model = Transformer(config)
            for weight in self.model.parameters():
                weight.grad = torch.zeros_like(weight)
        self.parameters = sum(weight.numel() for weight in self.model.parameters())
        self.compiled = compiled_block(Block.forward)

    def run(self, layouts: list, lean: bool = True, recompute: bool = False, words: int = 64, step: int = 0) -> tuple:
        """GiB that a pass keeps for its backward half, and its peak. If not `lean`, it is on the plain path."""
        self.model.compiled, self.model.recompute = self.compiled if lean else None, recompute
        pages = [made_up.page(boxes, self.config, words) for boxes in layouts]
        with patch.object(tokens, "packs", return_value=lean):
            batch = batches.collate(pages, step, Encoders(self.config, CPU), lean, dropout=0)
        fake = partial(tree_map_only, torch.Tensor, self.mode.from_tensor)
        panels = tokens.Panels(**fake(vars(batch.panels)))
        with torch.compiler.set_stance(force_backend="aot_eager_decomp_partition"), Memory() as used:
            loss = losses(self.model, self.config, fake(batch.clean), fake(batch.noise), batch.quantiles, panels).sum()
            kept = used.now
            loss.backward()
        return kept / GIB, used.peak / GIB


def worst_pass(config: Config, budget: memory.Budget) -> list:
    """As many panels as the budget lets in, with boxes as large as the page. A page alone is never split."""
    panels = max(8, int(budget.tokens / memory.page_tokens(config, [WHOLE_PAGE])))
    if config.draws_whole_page:
        return [[WHOLE_PAGE]] * min(panels, config.batch)
    panels = min(panels, 8 * config.batch)
    return [[WHOLE_PAGE] * min(8, panels - start) for start in range(0, panels, 8)]


def count_memory(config: Config) -> None:
    fake, random = FakeModel(config), Random(0)
    counters.clear()
    ten = [made_up.layout(5, random), made_up.layout(5, random)]
    fake.run(ten)
    graphs = counters["stats"]["unique_graphs"]
    print(f"  activations for two pages of five panels: {fake.run(ten)[0]:.1f} GiB", flush=True)
    for card, lean in [*((card, True) for card in CARDS), ("40 GB", False), ("24 GB", False)]:
        budget = memory.budget(config, fake.parameters, CARDS[card] * GIB, lean)
        layouts = worst_pass(config, budget)
        held = (memory.TRAINED + memory.AVERAGE * (not budget.average_on_cpu)) * fake.parameters / GIB
        peak = held + fake.run(layouts, lean, budget.recompute, config.max_tokens)[1]
        way = ", recomputed" * budget.recompute + ", average on the CPU" * budget.average_on_cpu
        what = f"{card}{'' if lean else ', plain path'}: {sum(map(len, layouts))} canvases a pass{way}"
        print(f"  {what}: at most {peak:.1f} of {CARDS[card]} GiB", flush=True)
    for panels, words in ([1], 1), ([8, 1, 3], 2), ([2], 300):
        fake.run([made_up.layout(each, random) for each in panels], words=words)
    later = counters["stats"]["unique_graphs"] - graphs
    print(f"  {graphs} graph(s), {counters['graph_break'].total()} break(s), {later} compiled after the first pass")


class Waits(TorchDispatchMode):
    """Counts what a GPU would have to finish its work for. The meta device stands in for it, and reports ones.

    Any other operation whose result depends on values, such as `nonzero`, raises on that device.
    """

    def __init__(self) -> None:
        super().__init__()
        self.count = 0

    def __torch_dispatch__(self, operation: Callable, types: object, args: tuple = (), kwargs: dict | None = None):
        kwargs = kwargs or {}
        tensors = [each for each in tree_leaves(args) if torch.is_tensor(each)]
        on_device = [each.is_meta for each in tensors if each.ndim or each.is_meta]
        if operation is torch.ops.aten._local_scalar_dense.default and any(on_device):
            self.count += 1
            return 1
        if operation is torch.ops.aten._to_copy.default and kwargs.get("device", args[0].device) != args[0].device:
            self.count += args[0].is_meta or not kwargs.get("non_blocking")
            if args[0].is_meta:
                return torch.ones(args[0].shape)
        self.count += any(on_device) and not all(on_device)  # Such as an index that is still on the CPU.
        return operation(*args, **kwargs)


def count_waits(config: Config) -> None:
    config, accelerator = config.changed(precision="fp32", depth=2), Accelerator(cpu=True)
    with META:
        model = Transformer(config)
    pages = [made_up.page(boxes, config) for boxes in islice(made_up.layouts(), 2)]
    with (
        patch.object(tokens, "packs", return_value=True),
        patch("reference_model.diffusion.autocast", lambda *_: torch.autocast("cpu", enabled=False)),
        patch("torch.optim.adam._device_dtype_check_for_fused"),
        patch("torch.nn.utils.clip_grad._device_has_foreach_support", return_value=True),
        patch.object(Accelerator, "device", META),
    ):
        state = initial_state(model, memory.Budget(math.inf, recompute=False))
        for step in range(2):  # The first one also makes the optimiser's state.
            with Waits() as waits:
                passes = [batches.collate([page], step, Encoders(config, META)) for page in pages]
                agreed(*backward(model, config, passes, 1, accelerator), False, step, accelerator)
                update(state, config)
    print(f"  calls that wait for the device, in a step of two passes: {waits.count}")


def count_balance(config: Config, layouts: list) -> None:
    random, cost, slowest = Random(0), partial(memory.page_tokens, config), Counter()
    for _ in range(2000):
        batch = random.sample(layouts, config.batch)
        ways = {"by tokens": balanced(batch, RANKS, cost), "in turn": [batch[rank::RANKS] for rank in range(RANKS)]}
        slowest.update({way: max(sum(map(cost, share)) for share in shares) for way, shares in ways.items()})
        slowest["mean"] += sum(map(cost, batch)) / RANKS
    over = (f"{slowest[way] / slowest['mean'] - 1:.1%} dealt {way}" for way in ways)
    print(f"  the slowest of {RANKS} ranks over the mean: {', '.join(over)}")


@contextmanager
def bytes_read() -> Iterator[list[int]]:
    sizes, read = [], Tar._read
    with patch.object(Tar, "_read", lambda tar, span: sizes.append(span.size) or read(tar, span)):
        yield sizes


def count_bytes(shards: str) -> None:
    config, manifest, totals = configure("paper"), read_manifest(shards), []
    for rank, ranks in (0, 1), *((rank, RANKS) for rank in range(RANKS)):
        with bytes_read() as sizes:
            shares = Stream(shards, manifest, config, 1).shares(0, rank, ranks, math.inf, 1)
            sum(1 for _ in islice(shares, -(-manifest.pages("train") // config.batch)))
        totals.append(sum(sizes))
    print(f"Of an epoch's bytes, {RANKS} ranks read", ", ".join(f"{each / totals[0]:.1%}" for each in totals[1:]))


def main(
    presets: tuple[str, ...] = ("paper", "layout", "pixart"), shards: str | None = None, open_manga: Path | None = None
) -> None:
    """Count memory, compiled graphs, waits and balance.

    Args:
        presets: Which to count.
        shards: Also count the bytes that each rank reads of these.
        open_manga: Take the layouts for the balance from this folder's labels.json, instead of made-up ones.
    """
    layouts = real_layouts(open_manga) if open_manga else list(islice(made_up.layouts(), 1000))
    if shards:
        count_bytes(shards)
    print(f"{len(layouts)} layouts of {fmean(map(len, layouts)):.1f} panels")
    for preset in presets:
        print(preset)
        count_balance(configure(preset), layouts)
        count_waits(configure(preset))
        torch.compiler.reset()
        with flash_attention_on_cpu():
            count_memory(configure(preset))


if __name__ == "__main__":
    tyro.cli(main)
