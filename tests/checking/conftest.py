import pytest

from manga109story.checking.judge import SIGLIP


@pytest.fixture(scope="session")
def small_siglip(tmp_path_factory):
    """The folder of a small random model with SigLIP's tokenizer."""
    transformers, folder = pytest.importorskip("transformers"), tmp_path_factory.mktemp("siglip")
    small = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 1, "num_attention_heads": 2}
    transformers.set_seed(0)
    config = transformers.SiglipConfig(text_config=small, vision_config=small | {"patch_size": 56})
    transformers.SiglipModel(config).save_pretrained(folder)
    transformers.AutoProcessor.from_pretrained(SIGLIP).save_pretrained(folder)
    return str(folder)
