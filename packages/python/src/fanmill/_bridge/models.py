"""The `models` that a custom column is given. Each call goes through the engine, as a call of the cell being filled."""

import asyncio
import contextvars
from collections.abc import Callable, Generator
from dataclasses import dataclass, field
from typing import Any, TypeVar

from fanmill._bridge.channel import Channel, ChannelClosed, Refusal
from fanmill.errors import ModelError

_Result = TypeVar("_Result")
#: Yields each request to the engine and is sent its answer, so that one text serves blocking and async callers.
_Exchange = Generator[tuple[str, dict[str, Any]], Any, _Result]

#: The engine's name for the call of a function that this thread or task is running.
current_session: contextvars.ContextVar[int | None] = contextvars.ContextVar("fanmill_session", default=None)

#: They name a call in Data Designer's logs and statistics, and never reach a model.
_LABELS = {"purpose", "skip_usage_tracking"}


class RunStopping(BaseException):
    """Ends a function whose run is stopping. `except Exception` lets it pass, so no fallback is taken for a result."""


@dataclass
class ChatMessage:
    role: str
    content: str | list[dict[str, Any]]
    reasoning_content: str | None = None
    tool_calls: list[dict[str, Any]] = field(default_factory=list)
    tool_call_id: str | None = None

    @classmethod
    def of(cls, sent: dict[str, Any]) -> "ChatMessage":
        parts = sent["content"]
        content = parts[0]["text"] if len(parts) == 1 and parts[0]["type"] == "text" else parts
        tool_calls = sent.get("tool_calls", [])
        return cls(sent["role"], content, sent.get("reasoning_content"), tool_calls, sent.get("tool_call_id"))

    def to_dict(self) -> dict[str, Any]:
        parts = [{"type": "text", "text": self.content}] if isinstance(self.content, str) else self.content
        return {name: value for name, value in vars(self).items() if value} | {"content": parts}


class Model:
    """One alias, with the methods of Data Designer's `ModelFacade`."""

    def __init__(self, channel: Channel, config: dict[str, Any], session: int | None) -> None:
        self._channel = channel
        self._session = session
        self.config = config
        self.model_alias: str = config["alias"]
        self.model_name: str = config["model"]
        self.model_provider_name: str = config["provider"]
        self.max_parallel_requests: int = config["inference_parameters"]["max_parallel_requests"]

    def generate(self, prompt: str, **options: Any) -> tuple[Any, list[ChatMessage]]:
        """Returns what `parser` makes of the reply, or the text, and the whole conversation."""
        return self._block(self._converse(prompt, **options))

    async def agenerate(self, prompt: str, **options: Any) -> tuple[Any, list[ChatMessage]]:
        return await self._wait(self._converse(prompt, **options))

    def generate_text_embeddings(self, input_texts: list[str], **options: Any) -> list[list[float]]:
        return self._block(self._embed(input_texts, **options))

    async def agenerate_text_embeddings(self, input_texts: list[str], **options: Any) -> list[list[float]]:
        return await self._wait(self._embed(input_texts, **options))

    def generate_image(self, prompt: str, multi_modal_context: list[Any] | None = None, **options: Any) -> list[str]:
        """Returns the images as base64."""
        return self._block(self._draw(prompt, multi_modal_context, **options))

    async def agenerate_image(
        self, prompt: str, multi_modal_context: list[Any] | None = None, **options: Any
    ) -> list[str]:
        return await self._wait(self._draw(prompt, multi_modal_context, **options))

    def _converse(
        self,
        prompt: str,
        *,
        parser: Callable[[str], Any] | None = None,
        system_prompt: str | None = None,
        multi_modal_context: list[dict[str, Any]] | None = None,
        tool_alias: str | None = None,
        max_correction_steps: int = 0,
        max_conversation_restarts: int = 0,
        **others: Any,
    ) -> _Exchange[tuple[Any, list[ChatMessage]]]:
        _refuse_parameters(others)
        given = {"system_prompt": system_prompt, "media": multi_modal_context, "tool_alias": tool_alias}
        tries = {"max_correction_steps": max_correction_steps, "max_conversation_restarts": max_conversation_restarts}
        options = {name: value for name, value in given.items() if value} | tries
        step = yield "converse", {"prompt": prompt, "options": options, "has_parser": parser is not None}
        parsed = step.get("text")
        while parser and "conversation" in step:
            complaint = None
            try:
                parsed = parser(step["reply"])
            except Exception as error:
                complaint = _complaint_of(error)
                if complaint is None:
                    raise
            step = yield "judge", {"conversation": step["conversation"], "complaint": complaint}
        return parsed, [ChatMessage.of(message) for message in step["messages"]]

    def _embed(self, texts: list[str], **others: Any) -> _Exchange[list[list[float]]]:
        _refuse_parameters(others)
        if isinstance(texts, str) or not all(isinstance(text, str) for text in texts):
            raise TypeError("input_texts must be a list of strings")
        vectors = yield "embed", {"texts": list(texts)}
        return [[float(number) for number in vector] for vector in vectors]

    def _draw(self, prompt: str, media: list[Any] | None, **others: Any) -> _Exchange[list[str]]:
        _refuse_parameters(others)
        images: list[str] = yield "generate_images", {"prompt": prompt, "media": media or []}
        return images

    def _send(self, method: str, params: dict[str, Any]) -> Any:
        # A plugin may keep a model from one cell for the next, or hand it to a thread of its own.
        session = current_session.get() or self._session
        return self._channel.request(method, {"session": session, "alias": self.model_alias, **params})

    def _block(self, exchange: _Exchange[_Result]) -> _Result:
        answer = None
        try:
            while True:
                answer = self._send(*exchange.send(answer)).result()
        except StopIteration as end:
            return end.value  # type: ignore[no-any-return]
        except (Refusal, ChannelClosed) as error:
            raise _raised_for(error) from None

    async def _wait(self, exchange: _Exchange[_Result]) -> _Result:
        answer = None
        try:
            while True:
                answer = await asyncio.wrap_future(self._send(*exchange.send(answer)))
        except StopIteration as end:
            return end.value  # type: ignore[no-any-return]
        except (Refusal, ChannelClosed) as error:
            raise _raised_for(error) from None


def _refuse_parameters(given: dict[str, Any]) -> None:
    if names := sorted(given.keys() - _LABELS):
        raise TypeError(
            f"{', '.join(names)} can't be given for one call. Set inference parameters in the alias's ModelConfig."
        )


def _complaint_of(error: BaseException) -> str | None:
    """What to tell the model, if a parser refused its reply with our `ParserException` or with Data Designer's."""
    if not any(kind.__name__ == "ParserException" for kind in type(error).__mro__):
        return None
    return str(causes_of(error)[-1])


def causes_of(error: BaseException) -> list[BaseException]:
    """The error and what it was raised from, each once: `raise error from error` makes a ring."""
    chain = [error]
    while (cause := chain[-1].__cause__) is not None and not any(cause is seen for seen in chain):
        chain.append(cause)
    return chain


def _raised_for(error: Refusal | ChannelClosed) -> BaseException:
    if isinstance(error, ChannelClosed) or error.content["cause"] == "stop":
        return RunStopping()
    refusal = error.content
    if refusal["cause"] == "misuse":
        return TypeError(refusal["message"])
    return ModelError(refusal["message"], refusal["kind"], refusal["index"])
