import pytest


@pytest.fixture(scope="session")
def small_siglip(tmp_path_factory):
    pytest.importorskip("transformers")
    from testbed.stand_ins import save_siglip

    return save_siglip(tmp_path_factory.mktemp("siglip"))
