"""A model that transformers runs on this machine."""

import io
import re
from typing import Any

import torch
import transformers
from PIL import Image

from manga109story.devices import default_device
from manga109story.errors import Manga109StoryError, UsageError, loading_model
from manga109story.llm.chat import OPENS_THINKING, Answer, Question, without_thinking

PROMPT_END = 8  # Tokens of the prompt in which a chat template may have opened the model's thinking.


class LocalModel:
    def __init__(self, name: str) -> None:
        self.name = name
        with loading_model(name, "Name a chat model on the Hub, or its folder."):
            self._load()

    def _load(self) -> None:
        source: dict[str, Any] = {"pretrained_model_name_or_path": self.name, "trust_remote_code": False}
        config = transformers.AutoConfig.from_pretrained(**source)
        self._sees = type(config) in transformers.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING
        if self._sees:
            kind, self._processor = transformers.AutoModelForImageTextToText, _image_processor(config, source)
        else:
            kind = (
                transformers.AutoModelForSeq2SeqLM if config.is_encoder_decoder else transformers.AutoModelForCausalLM
            )
            self._processor = transformers.AutoTokenizer.from_pretrained(**source)
        tokenizer = getattr(self._processor, "tokenizer", self._processor)
        self._special = [token.content for token in tokenizer.added_tokens_decoder.values() if token.special]
        # Half precision is many times slower on most CPUs.
        placement = {"dtype": "float32"} if default_device().type == "cpu" else {"device_map": "auto", "dtype": "auto"}
        self._model = kind.from_pretrained(**source, **placement)

    def ask(self, question: Question) -> Answer:
        inputs = self._inputs(question).to(self._model.device)
        asked = inputs["input_ids"].shape[1]
        temperature = question.sampling.get("temperature")
        sampling = {"do_sample": True, "temperature": temperature} if temperature else {"do_sample": False}
        try:
            with torch.inference_mode():
                tokens = self._model.generate(**inputs, max_new_tokens=question.max_tokens, **sampling)[0]
        except torch.OutOfMemoryError:
            raise Manga109StoryError(f"{self.name} ran out of memory. Use a smaller model, or a server.") from None
        written = tokens[1 if self._model.config.is_encoder_decoder else asked :]
        cut_off = len(written) >= question.max_tokens
        # The marks of thinking can be special tokens, so those are removed only afterwards.
        opened = re.search(rf"({OPENS_THINKING})\s*\Z", self._processor.decode(inputs["input_ids"][0, -PROMPT_END:]))
        text = without_thinking((opened[0] if opened else "") + self._processor.decode(written), cut_off)
        for token in self._special:
            text = text.replace(token, "")
        return Answer(text.strip(), cut_off, input_tokens=asked, output_tokens=len(written))

    def close(self) -> None:
        del self._model

    def _inputs(self, question: Question) -> Any:
        if question.jpeg and not self._sees:
            raise UsageError(f"{self.name} reads text only. Name a model that takes images.")
        text = self._plain(question.text)
        if not self._sees:
            prompt = self._chat(text) if self._processor.chat_template else text
            return self._processor(prompt, add_special_tokens=not self._processor.chat_template, return_tensors="pt")
        parts = [{"type": "image"}] if question.jpeg else []
        prompt = self._chat([*parts, {"type": "text", "text": text}])
        images = [Image.open(io.BytesIO(question.jpeg)).convert("RGB")] if question.jpeg else None
        # A template that writes the first token itself must not get a second one.
        first = self._processor.tokenizer.bos_token
        options = {"add_special_tokens": not (first and prompt.startswith(first)), **self._tiling(question)}
        return self._processor(text=prompt, images=images, return_tensors="pt", **options)

    def _chat(self, content: str | list[dict[str, str]]) -> str:
        messages = [{"role": "user", "content": content}]
        return self._processor.apply_chat_template(messages, add_generation_prompt=True, tokenize=False)

    def _plain(self, text: str) -> str:
        """Text in which nothing reads as one of the model's control tokens, such as `<image>`."""
        for token in self._special:
            text = text.replace(token, f"{token[0]} {token[1:]}")
        return text

    def _tiling(self, question: Question) -> dict[str, bool]:
        """Tiles cost fifteen times as much, which is worth it only for a whole page on an accelerator."""
        can_tile = hasattr(self._processor.image_processor, "do_image_splitting")
        worth_it = question.schema is not None and self._model.device.type != "cpu"
        return {"do_image_splitting": False} if can_tile and not worth_it else {}


def _image_processor(config: Any, source: dict[str, Any]) -> Any:
    """The model's processor. That of Qwen3-VL and others needs torchvision only for video, which can be left out."""
    try:
        return transformers.AutoProcessor.from_pretrained(**source)
    except (ImportError, ValueError, TypeError):  # Which one depends on the release of transformers.
        whole = transformers.PROCESSOR_MAPPING.get(type(config), None)
        if whole is None or whole.get_attributes()[-1:] != ["video_processor"]:
            raise
    parts = classmethod(lambda _: whole.get_attributes()[:-1])
    return type(whole.__name__, (whole,), {"get_attributes": parts}).from_pretrained(**source)  # type: ignore[attr-defined]
