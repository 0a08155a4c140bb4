"""Every error as {"error": {"message", "type", "param", "code"}}, with a fitting status."""

from dataclasses import asdict, dataclass
from typing import Any

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException

from speechread.atomic_files import DISK_IS_FULL
from speechread.errors import Error, ErrorCode, SpeechreadError

# OpenAI's SDK retries 408, 409, 429 and 5xx, so input that can never succeed gets none of those.
STATUSES: dict[ErrorCode, int] = {
    "unauthorized": 401,
    "forbidden": 403,
    "not_found": 404,
    "model_not_found": 404,
    "idle_timeout": 408,
    "model_changed": 409,
    "lesson_changed": 409,
    "cancelled": 410,
    "too_large": 413,
    "invalid_media": 422,
    "missing_track": 422,
    "worker_crashed": 422,
    "overloaded": 429,
    "internal_error": 500,
    "unavailable": 503,
    "deadline_exceeded": 504,
}
RETRY_AFTER_SECONDS = 1


@dataclass(frozen=True)
class ErrorBody:
    error: Error


DOCUMENTED: dict[int | str, dict[str, Any]] = {
    "4XX": {"model": ErrorBody, "description": "The request is at fault, or (429) the server is full."},
    "5XX": {"model": ErrorBody, "description": "The server could not finish."},
}


def error_response(error: SpeechreadError, status: int | None = None) -> JSONResponse:
    headers = {"Retry-After": str(RETRY_AFTER_SECONDS)} if error.retryable else {}
    if error.code == "unauthorized":
        headers["WWW-Authenticate"] = "Bearer"
    return JSONResponse(asdict(ErrorBody(error.body())), status or STATUSES.get(error.code, 400), headers)


def install_error_handlers(app: FastAPI) -> None:
    @app.exception_handler(SpeechreadError)
    async def ours(request: Request, error: SpeechreadError) -> JSONResponse:
        return error_response(error)

    @app.exception_handler(RequestValidationError)
    async def invalid(request: Request, error: RequestValidationError) -> JSONResponse:
        problem = error.errors()[0]
        param = str(problem["loc"][min(1, len(problem["loc"]) - 1)])
        return error_response(SpeechreadError("invalid_request", f"{param}: {problem['msg']}.", param))

    @app.exception_handler(OSError)
    async def disk(request: Request, error: OSError) -> JSONResponse:
        if error.errno not in DISK_IS_FULL:
            raise error
        return error_response(SpeechreadError("unavailable", f"The server's disk is full: {error.strerror}."))

    @app.exception_handler(HTTPException)
    async def http(request: Request, error: HTTPException) -> JSONResponse:
        # FastAPI wraps whatever is raised while it reads a body.
        if isinstance(error.__cause__, SpeechreadError):
            return error_response(error.__cause__)
        if isinstance(error.__cause__, OSError):
            return await disk(request, error.__cause__)
        code: ErrorCode = "not_found" if error.status_code == 404 else "invalid_request"
        response = error_response(SpeechreadError(code, error.detail), error.status_code)
        response.headers.update(error.headers or {})
        return response

    @app.exception_handler(Exception)
    async def unexpected(request: Request, error: Exception) -> JSONResponse:
        return error_response(SpeechreadError("internal_error", "The gateway failed; its log says why."))
