"""Asking a language model: one behind an OpenAI-compatible server, or one that transformers runs here."""

import re
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager

from manga109story.errors import Manga109StoryError, UsageError
from manga109story.llm.address import Address, locate
from manga109story.llm.chat import THINKING_TOKENS, Model, Question
from manga109story.llm.faults import Refused, Unusable, check_answered, check_input
from manga109story.llm.options import TIMEOUT
from manga109story.llm.retry import Throttle

LOCAL_TEXT_TOKENS = 2048  # A small model may never stop by itself.
OLLAMA_CLOUD = re.compile(r":(\S*-)?cloud\Z")


def destination(base_url: str | None, local: bool, api_key_env: str | None) -> Address | None:
    """The server that the user named, or None for a local model."""
    if local and base_url:
        raise UsageError("--local and --base-url exclude each other. Give one of them.")
    return None if local else locate(base_url, api_key_env)


def leaves_this_machine(model: str, address: Address | None) -> bool:
    """Ollama on this machine passes a model such as gemma3:27b-cloud on to its hosted service."""
    return address is not None and (not address.on_this_machine or bool(OLLAMA_CLOUD.search(model)))


def connect(model: str, address: Address | None, timeout: float = TIMEOUT) -> Model:
    if address is None:
        from manga109story.llm.local import LocalModel

        return LocalModel(model)
    from manga109story.llm.server import Server

    return Server(model, address, timeout)


@contextmanager
def asking(
    model: str | None = None, *, base_url: str | None = None, local: bool = False, api_key_env: str | None = None
) -> Iterator[Callable[[str], str]]:
    """Yields a function from a prompt to its reply. One that ran into the token limit is returned as far as it got."""
    if not model:
        raise UsageError("Name the model with --model.")
    with closing(connect(model, destination(base_url, local, api_key_env))) as connected:

        def ask(prompt: str) -> str:
            question = Question(prompt, LOCAL_TEXT_TOKENS if local else THINKING_TOKENS)
            answer = Throttle(1).with_retries(lambda: connected.ask(question))
            if answer.only_thought:
                raise Manga109StoryError(f"{model} spent all its tokens on thinking. Name a model that does not think.")
            try:
                check_input(question, answer)
                check_answered(answer)
            except (Refused, Unusable) as fault:
                raise Manga109StoryError(f"{model} gave no answer: {fault}.") from None
            return answer.text

        yield ask
