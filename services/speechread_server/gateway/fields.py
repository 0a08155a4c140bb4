"""Refusing the fields that a request's route does not know, and those that it is given twice."""

import json
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from fastapi import Request

from speechread.errors import SpeechreadError, refuse_unknown

FORMS = ("multipart/form-data", "application/x-www-form-urlencoded")
# A route that takes no body reads this much of one, in order to name the field that it refuses.
LARGEST_STRAY_BODY_BYTES = 2**16


async def known_fields_only(request: Request) -> None:
    """A dependency. What a route takes is read from its OpenAPI description, so that the two cannot differ."""
    description = request.app.openapi()
    # A GET route also answers HEAD, which is not described.
    method = "get" if request.method == "HEAD" else request.method.lower()
    operation = description["paths"][request.scope["route"].path][method]
    parameters = [each["name"] for each in operation.get("parameters", ()) if each["in"] == "query"]
    check_fields([name for name, _ in request.query_params.multi_items()], parameters, "query parameter")
    known = []
    if body := operation.get("requestBody"):
        for content in body["content"].values():
            known += description["components"]["schemas"][content["schema"]["$ref"].rpartition("/")[2]]["properties"]
    elif not (stated := int(request.headers.get("content-length", 0))):
        return
    elif stated > LARGEST_STRAY_BODY_BYTES:
        raise SpeechreadError("invalid_request", "This route takes no body.")
    # FastAPI has already read the body in the way that the route declares, and it cannot be read in another.
    media_type = next(iter(body["content"])) if body else request.headers.get("content-type", "")
    if media_type.startswith(FORMS):
        check_fields([name for name, _ in (await request.form()).multi_items()], known)
    else:
        check_fields(json_fields(await request.body()), known)


def json_fields(content: bytes | str) -> list[str]:
    """The names in a JSON object, with the repeats that a decoder drops. Anything else has none."""
    with suppress(ValueError, RecursionError):
        pairs: Any = json.loads(content, object_pairs_hook=tuple)
        if isinstance(pairs, tuple):
            return [name for name, _ in pairs]
    return []


def check_fields(given: list[str], known: Iterable[str], noun: str = "field") -> None:
    refuse_unknown(given, set(known), noun)
    for name, count in Counter(given).items():
        if count > 1:
            raise SpeechreadError("invalid_request", f'The {noun} "{name}" is given {count} times. Give it once.', name)
