"""The one error type that users see."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Literal

ErrorCode = Literal[
    "invalid_request",
    "invalid_media",
    "invalid_grammar",
    "invalid_manifest",
    "invalid_model",
    "invalid_recipe",
    "missing_track",
    "too_large",
    "model_not_found",
    "model_changed",
    "lesson_changed",
    "not_found",
    "unauthorized",
    "forbidden",
    "overloaded",
    "unavailable",
    "idle_timeout",
    "deadline_exceeded",
    "cancelled",
    "worker_crashed",
    "internal_error",
]

_TYPES: dict[ErrorCode, str] = {
    "unauthorized": "authentication_error",
    "forbidden": "permission_error",
    "overloaded": "rate_limit_error",
    "unavailable": "server_error",
    "deadline_exceeded": "server_error",
    "internal_error": "server_error",
}


@dataclass(frozen=True)
class Error:
    """An error as it is sent. `retryable` says whether the same request may succeed later."""

    message: str
    type: str
    param: str | None
    code: ErrorCode
    retryable: bool


class SpeechreadError(Exception):
    """A failure whose message names the input and the cause, and can be shown as it is."""

    def __init__(self, code: ErrorCode, message: str, param: str | None = None) -> None:
        super().__init__(code, message, param)
        self.code: ErrorCode = code
        self.message = message
        self.param = param

    @property
    def retryable(self) -> bool:
        """Whether the same request may succeed later."""
        return self.code in ("overloaded", "unavailable", "model_changed")

    def body(self) -> Error:
        # A file's name can hold lone surrogates, which JSON cannot.
        message = self.message.encode(errors="replace").decode()
        return Error(message, _TYPES.get(self.code, "invalid_request_error"), self.param, self.code, self.retryable)

    def __str__(self) -> str:
        return self.message


def refuse_unknown(given: Iterable[str], known: Collection[str], noun: str) -> None:
    """A misspelt name that is ignored gives a result for settings that nobody asked for."""
    for name in given:
        if name not in known:
            choices = f"These are known: {', '.join(sorted(known))}." if known else "None is taken here."
            name = name[:100].encode(errors="replace").decode()
            raise SpeechreadError("invalid_request", f'The {noun} "{name}" is unknown. {choices}', name)
