"""`POST /answer`, and a page that calls it."""

import asyncio
import json
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

import uvicorn
from fastapi import FastAPI, HTTPException, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, Response
from pydantic import BaseModel, Field
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from albert_qa.answers.answerer import Answerer
from albert_qa.apps import batching
from albert_qa.errors import InputError
from albert_qa.records import answer_fields, require_question

MAX_BODY_BYTES = 10_000_000
_PAGES = Path(__file__).with_name("pages")
_PAGE_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; style-src 'unsafe-inline'; "
    "img-src data:; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
}
_TOO_LARGE = f"the request is larger than the limit of {MAX_BODY_BYTES:,} bytes"
_TOO_MANY = "too many questions are waiting; try again shortly"


class Question(BaseModel):
    question: str
    context: str


class Reply(BaseModel):
    text: str = Field(description="Empty when the context has no answer.")
    start: int | None = Field(description="In Unicode code points.")
    end: int | None
    confidence: float


def make_app(reader: Answerer) -> FastAPI:
    batcher = batching.Batcher(reader)

    @asynccontextmanager
    async def working(_: FastAPI) -> AsyncIterator[None]:
        worker = asyncio.create_task(batcher.run())
        yield
        worker.cancel()

    app = FastAPI(
        title="albert_qa",
        lifespan=working,
        docs_url=None,  # these two pages load their scripts from another host
        redoc_url=None,
        telemetry={"auto_configure": False},
    )
    app.add_middleware(_SizeLimit)

    @app.post(
        "/answer",
        response_model=Reply,
        responses={413: {"description": _TOO_LARGE}, 503: {"description": _TOO_MANY}},
    )
    async def answer(asked: Question) -> Response:
        try:
            require_question(asked.question)
            return _json(
                answer_fields(await batcher.answer(asked.question, asked.context))
            )
        except InputError as error:
            raise HTTPException(422, str(error)) from error
        except asyncio.QueueFull as error:
            raise HTTPException(503, _TOO_MANY, {"Retry-After": "5"}) from error

    @app.get("/health")
    async def health() -> dict[str, str | int]:
        return {
            "status": "ok",
            "max_body_bytes": MAX_BODY_BYTES,
            "max_waiting": batching.MAX_WAITING,
        }

    @app.get("/", include_in_schema=False)
    async def page() -> Response:
        return FileResponse(_PAGES / "index.html", headers=_PAGE_HEADERS)

    @app.get("/page.js", include_in_schema=False)
    async def script() -> Response:
        return FileResponse(_PAGES / "page.js", media_type="text/javascript")

    @app.exception_handler(RequestValidationError)
    async def invalid(_: Request, error: RequestValidationError) -> Response:
        fault = error.errors()[0]
        place = ".".join(map(str, fault["loc"]))
        return _json({"detail": f"{place}: {fault['msg']}"}, 422)

    return app


def serve(reader: Answerer, host: str, port: int) -> None:
    """Prints the address once it listens. Port 0 takes a free one."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, backlog=1024)
    except OSError as error:
        raise InputError(f"cannot listen on {host}:{port}: {error.strerror}") from error
    # Asyncio sets this only on sockets of its own; without it each reply waits 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    reader.keep_loaded()
    shown = f"[{host}]" if ":" in host else host
    print(f"http://{shown}:{listener.getsockname()[1]}", flush=True)
    config = uvicorn.Config(make_app(reader), log_level="warning")
    uvicorn.Server(config).run([listener])


def _json(content: dict[str, Any], status: int = 200) -> Response:
    """In ASCII, since a user's text may hold half of a surrogate pair."""
    return Response(json.dumps(content), status, media_type="application/json")


class _SizeLimit:
    """Counts the bytes as they come, as a request need not declare its length."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        size = 0

        async def counted() -> Message:
            nonlocal size
            declared = int(dict(scope.get("headers", ())).get(b"content-length", 0))
            if declared <= MAX_BODY_BYTES:
                message = await receive()
                size += len(message.get("body", b""))
                if size <= MAX_BODY_BYTES:
                    return message
            raise HTTPException(413, _TOO_LARGE)

        await self._app(scope, counted, send)
