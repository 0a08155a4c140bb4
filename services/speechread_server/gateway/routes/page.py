"""The web page's files."""

from pathlib import Path

from fastapi import APIRouter, Response
from fastapi.responses import FileResponse

from speechread.errors import SpeechreadError

FILES = {path.name: path for path in (Path(__file__).parent.parent / "page").iterdir()}
# Windows takes these from its registry, where scripts are often plain text.
MEDIA_TYPES = {".html": "text/html", ".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}
HEADERS = {
    "Content-Security-Policy": "default-src 'self'; media-src blob:; base-uri 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}

router = APIRouter(include_in_schema=False)


@router.get("/")
def page() -> Response:
    return page_file("index.html")


@router.get("/page/{name}")
def page_file(name: str) -> Response:
    if name not in FILES:
        raise SpeechreadError("not_found", "The page has no such file.")
    return FileResponse(FILES[name], headers=HEADERS, media_type=MEDIA_TYPES[FILES[name].suffix])
