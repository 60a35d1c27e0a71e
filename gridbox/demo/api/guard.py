"""Lets in only the page's own requests, and only from those whom Gradio's `auth` has let in."""

from urllib.parse import urlsplit

from fastapi import Request

from .site import CurrentSite, VisitorKey

LOOPBACK = ("127.0.0.1", "localhost", "::1")


async def guard(request: Request, site: CurrentSite, key: VisitorKey) -> None:
    host = request.headers.get("host", "")
    # Another site can point its own name at 127.0.0.1, and then passes for the page's origin.
    if not site.is_public and urlsplit(f"//{host}").hostname not in LOOPBACK:
        raise PermissionError("This server answers only as localhost or 127.0.0.1.")
    if not _is_same_origin(request, host):
        raise PermissionError("Other sites may not use this page's routes.")
    if not await request.app.state.gradio.is_authenticated(request):
        raise PermissionError("Log in first. Reload the page.")


def _is_same_origin(request: Request, host: str) -> bool:
    if fetched_from := request.headers.get("sec-fetch-site"):  # sent to HTTPS and to loopback only
        return fetched_from == "same-origin"
    origin = request.headers.get("origin")
    return origin is None or urlsplit(origin).netloc == request.headers.get("x-forwarded-host", host)
