import torch
from hypothesis import given
from hypothesis import strategies as st

from reference_model.attention import padded


@given(st.lists(st.integers(0, 150), min_size=1, max_size=5).filter(any), st.floats(0, 1), st.integers(0, 999))
def test_grouped_attention_equals_one_masked_attention_over_all_tokens(sizes, hidden, seed):
    torch.manual_seed(seed)
    numbers = torch.repeat_interleave(torch.tensor(sizes))[torch.randperm(sum(sizes))]
    visible = torch.rand(len(numbers)) >= hidden
    q, k, v = torch.randn(3, len(numbers), 2, 4).double()

    found = padded(numbers, numbers, visible, regular=seed % 2).attend(q, k, v).flatten(1)

    allowed = (numbers[:, None] == numbers) & visible
    weights = (torch.einsum("qhe,khe->hqk", q, k) / 2).masked_fill(~allowed, -torch.inf).softmax(-1)
    expected = torch.einsum("hqk,khe->qhe", weights, v).flatten(1)
    assert found.isfinite().all()
    assert torch.allclose(found[allowed.any(1)], expected[allowed.any(1)])
