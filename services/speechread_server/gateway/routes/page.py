"""The web page's files, the JavaScript client, and the certificate that a tablet installs."""

from pathlib import Path

from fastapi import APIRouter, Response
from fastapi.responses import FileResponse

from speechread.errors import SpeechreadError
from speechread_server.gateway.dispatch import Dispatch

FILES = {path.name: path for path in (Path(__file__).parent.parent / "page").iterdir()}
# Windows takes these from its registry, where scripts are often plain text.
MEDIA_TYPES = {".html": "text/html", ".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}
HEADERS = {
    "Content-Security-Policy": "default-src 'self'; media-src blob:; base-uri 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
    # offline.js answers for the page itself, which lies one folder up.
    "Service-Worker-Allowed": "../",
}

router = APIRouter(include_in_schema=False)


@router.get("/")
def page() -> Response:
    return page_file("index.html")


@router.get("/speechread.js")
def client_module() -> Response:
    return page_file("speechread.js")


@router.get("/authority.crt")
def authority(dispatcher: Dispatch) -> Response:
    from speechread_server.gateway.certificates import authority_in

    path = dispatcher.settings.certificate
    if (content := authority_in(path) if path else None) is None:
        raise SpeechreadError("not_found", "This server has no certificate of its own making to install.")
    return Response(content, headers=HEADERS, media_type="application/x-x509-ca-cert")


@router.get("/page/{name}")
def page_file(name: str) -> Response:
    if name not in FILES:
        raise SpeechreadError("not_found", "The page has no such file.")
    return FileResponse(FILES[name], headers=HEADERS, media_type=MEDIA_TYPES[FILES[name].suffix])
