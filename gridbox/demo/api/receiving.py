"""Reads a request's body within limits, and waits on the request's behalf."""

import asyncio
import tempfile
from collections.abc import AsyncIterator
from concurrent.futures import Future
from contextlib import asynccontextmanager
from pathlib import Path

from fastapi import Request
from pydantic import BaseModel
from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect

from gridbox.errors import USER_ERRORS

from ..limits import MAX_INCOMING_MB, MAX_JSON_MB, MB
from ..messages import visitor_message

MAX_NAME_LENGTH = 255

_incoming: dict[Path, int] = {}  # bytes so far, by file; only the event loop touches it


async def parsed[Body: BaseModel](request: Request, shape: type[Body]) -> Body:
    content = b"".join([chunk async for chunk in _chunks(request, MAX_JSON_MB, "This request")])
    return await run_in_threadpool(shape.model_validate_json, content)


@asynccontextmanager
async def uploaded(request: Request, name: str, max_mb: int) -> AsyncIterator[Path]:
    """Yield the body as a temporary file. Errors about it call it by the visitor's `name`."""
    with tempfile.TemporaryDirectory(prefix="gridbox-") as folder:
        path = Path(folder, "the-upload")
        try:
            with open(path, "wb") as file:
                async for chunk in _chunks(request, max_mb, name):
                    _incoming[path] = file.tell() + len(chunk)
                    if sum(_incoming.values()) > MAX_INCOMING_MB * MB:
                        raise ValueError("The server is busy with other uploads. Try again in a minute.")
                    file.write(chunk)
            yield path
        except USER_ERRORS as error:
            raise ValueError(visitor_message(error, path.parent).replace(path.name, name)) from error
        finally:
            _incoming.pop(path, None)


async def while_connected[Result](request: Request, future: Future[Result]) -> Result:
    """Wait for a result, unless the visitor cancels. The request's body must have been read."""
    waiting = asyncio.wrap_future(future)
    while not future.done():
        if await request.is_disconnected():
            waiting.cancel()
            future.cancel()  # if it has not begun
            raise ClientDisconnect
        await asyncio.wait([waiting], timeout=0.1)
    return await waiting


async def _chunks(request: Request, max_mb: int, what: str) -> AsyncIterator[bytes]:
    refusal = ValueError(f"{what} is over this page's limit of {max_mb:,} MB.")
    if int(request.headers.get("content-length", 0)) > max_mb * MB:
        raise refusal
    size = 0
    async for chunk in request.stream():
        size += len(chunk)
        if size > max_mb * MB:
            raise refusal
        yield chunk
