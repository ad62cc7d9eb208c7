"""`--local` with a Qwen3-VL of random weights, saved as the real one is."""

import io
import json
from contextlib import closing

import pytest
from PIL import Image

from manga109story.llm import connect
from manga109story.llm.chat import Question

transformers = pytest.importorskip("transformers")

SPECIAL = ["<|im_end|>", "<|vision_start|>", "<|vision_end|>", "<|image_pad|>", "<|video_pad|>", "<think>", "</think>"]
TEMPLATE = (
    "{% for part in messages[0].content %}"
    "{{ part.text if part.type == 'text' else '<|vision_start|><|image_pad|><|vision_end|>' }}"
    "{% endfor %}<|im_end|>"
)


@pytest.fixture(scope="module")
def qwen(tmp_path_factory):
    from tokenizers.pre_tokenizers import ByteLevel

    folder = tmp_path_factory.mktemp("qwen")
    letters = {letter: number for number, letter in enumerate(sorted(ByteLevel.alphabet()))}
    tokenizer = transformers.Qwen2Tokenizer(vocab=letters, merges=[])
    tokenizer.add_special_tokens({"additional_special_tokens": SPECIAL})
    tokenizer.save_pretrained(folder)
    ids = dict(zip(SPECIAL, tokenizer.convert_tokens_to_ids(SPECIAL), strict=True))
    text = {"vocab_size": len(tokenizer), "hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1}
    text |= {"num_attention_heads": 1, "num_key_value_heads": 1, "head_dim": 16}
    text["rope_parameters"] = {"rope_type": "default", "rope_theta": 10_000, "mrope_section": [4, 2, 2]}
    vision = {"depth": 1, "hidden_size": 16, "intermediate_size": 16, "num_heads": 1, "out_hidden_size": 16}
    config = transformers.Qwen3VLConfig(
        text_config=text,
        vision_config={**vision, "deepstack_visual_indexes": [0]},
        image_token_id=ids["<|image_pad|>"],
        video_token_id=ids["<|video_pad|>"],
        vision_start_token_id=ids["<|vision_start|>"],
        vision_end_token_id=ids["<|vision_end|>"],
    )
    transformers.AutoModelForImageTextToText.from_config(config).save_pretrained(folder)
    shared = {"processor_class": "Qwen3VLProcessor", "patch_size": 16, "merge_size": 2, "temporal_patch_size": 2}
    shared["size"] = {"shortest_edge": 1024, "longest_edge": 1 << 24}
    for name, kind in [
        ("preprocessor_config", {"image_processor_type": "Qwen2VLImageProcessorFast"}),
        ("video_preprocessor_config", {"video_processor_type": "Qwen3VLVideoProcessor"}),
    ]:
        (folder / f"{name}.json").write_text(json.dumps(shared | kind))
    (folder / "chat_template.jinja").write_text(TEMPLATE)
    with closing(connect(str(folder), None)) as model:
        yield model


def test_qwen3_vl_loads_and_sees_the_image_whether_or_not_torchvision_is_installed(qwen):
    jpeg = io.BytesIO()
    Image.new("RGB", (128, 96)).save(jpeg, "JPEG")
    with_image, without = (qwen.ask(Question("Hello", 3, image)) for image in (jpeg.getvalue(), None))
    assert with_image.input_tokens - without.input_tokens == 4 * 3 + 2  # A token for 32×32 pixels, and two marks.
    assert with_image.output_tokens == 3


@pytest.mark.parametrize(
    ("opening", "written", "text"),
    [
        ("", "<think>A cat?</think>A dog.<|im_end|>", "A dog."),
        ("<think>", "A cat?</think>A dog.<|im_end|>", "A dog."),
        ("<think>", "A cat. It may be", ""),
    ],
)
def test_thinking_between_special_tokens_is_left_out(qwen, monkeypatch, opening, written, text):
    import torch

    tokens = torch.tensor([qwen._processor.tokenizer.encode(written)])
    monkeypatch.setattr(qwen._processor, "chat_template", TEMPLATE + opening)
    monkeypatch.setattr(qwen._model, "generate", lambda input_ids, **_: torch.cat([input_ids, tokens], dim=1))
    assert qwen.ask(Question("Hello", 100)).text == text
