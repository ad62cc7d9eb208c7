import pytest

torch = pytest.importorskip("torch")


@pytest.fixture(scope="session", autouse=True)
def _one_thread():
    """These models are too small to gain from threads, and parallel test workers would fight over them."""
    torch.set_num_threads(1)
