"""The web server. It computes nothing itself, so it always answers."""

import asyncio
import hashlib
import json
import os
import secrets
import signal
import socket
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import uvicorn
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect, Request
from starlette.responses import FileResponse, JSONResponse, Response
from starlette.routing import Mount, Route

from ifthen import limits
from ifthen.errors import Error, InputError, LimitError
from ifthen.explorer import glossary
from ifthen.explorer.documents import FIRST_EXAMPLE, TEXT_BYTES, Documents, Key, WouldReplace
from ifthen.explorer.drafts import Drafts, state_folder
from ifthen.explorer.guard import Guard
from ifthen.explorer.lanes import Lane
from ifthen.explorer.messages import Message
from ifthen.explorer.scene import described
from ifthen.formats.files import replacing
from ifthen.language.keywords import KEYWORDS, LINE_WORDS
from ifthen.views.wording import printable

# A draft holds two texts and its undo steps, and JSON may double their length.
_REQUEST_BYTES = 8 * TEXT_BYTES
_UPLOADS_BYTES = 4 * limits.FILE_BYTES  # in all
_STATIC = Path(__file__).with_name("static")
# Not left to `mimetypes`, which on Windows may call a script text/plain, so that the browser refuses it.
_MEDIA_TYPES = {".html": "text/html", ".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}


class _TooLarge(LimitError):
    """A request that is refused for its size, unread."""


class _Explorer:
    def __init__(self, documents: Documents, first: Key, time_limit: float) -> None:
        self.documents, self.first, self.nonce = documents, first, secrets.token_hex(16)
        # The picture and the curves have a process each, so that nothing slower stands between them and a slider.
        self.lanes = dict.fromkeys(["view", "names", "offers", "rewrite"], Lane(time_limit))
        self.lanes |= {"curves": Lane(time_limit), "claims": Lane(time_limit, niceness=10)}
        self.lanes |= dict.fromkeys(["inferences", "why", "changes"], Lane(time_limit, niceness=5))
        self.lanes |= {"download": Lane(time_limit, niceness=5)}

    @asynccontextmanager
    async def lifespan(self, _app: Starlette) -> AsyncIterator[None]:
        await self.lanes["view"].start()
        await self.lanes["curves"].start()
        yield
        for lane in self.lanes.values():
            await lane.stop()

    def setup(self, _message: Message) -> dict[str, Any]:
        return {
            "first": str(self.first),
            "example": str(FIRST_EXAMPLE),
            "folder": printable(str(self.documents.folder)),
            "nonce": self.nonce,
            "choices": {"reading": glossary.READINGS, "divergence": glossary.DIVERGENCES},
            "keywords": KEYWORDS,
            "lineWords": LINE_WORDS,
            "glossary": glossary.WORDS,
        }

    def menu(self, _message: Message) -> dict[str, Any]:
        return {"documents": self.documents.listed()}

    def document(self, message: Message) -> dict[str, Any]:
        return self.documents.open(message.key)

    def source(self, message: Message) -> dict[str, Any]:
        return {"source": self.documents.source(message.key)}

    def keep(self, message: Message) -> dict[str, Any]:
        draft = message.draft()
        return {"key": str(self.documents.keep(draft, message.text("base"))), "version": draft.version}

    def controls(self, message: Message) -> dict[str, Any]:
        self.documents.drafts.put_controls(str(message.key), message.text("controls"))
        return {}

    def forget(self, message: Message) -> dict[str, Any]:
        self.documents.forget(message.key, message.text("base"))
        return {}

    def watch(self, message: Message) -> dict[str, Any]:
        """What may have changed behind the page's back: the model's files, and its draft."""
        stamp = self.documents.reach(message.key, message.pinned).stamp(message.texts("files"))
        return {"stamp": stamp} | self.documents.versions(message.key)

    def save(self, message: Message) -> dict[str, Any]:
        expected = None if message.flag("replace") else message.text("expected")
        reach = self.documents.reach(message.key, message.pinned)
        try:
            return self.documents.save(message.key, message.model_text, reach, expected, message.text("name"))
        except WouldReplace as question:
            return {"question": question.message}

    async def upload(self, request: Request) -> Response:
        name, uploads, digest = request.query_params.get("name", ""), self.documents.uploads, hashlib.sha256()
        if name in ("", "..") or Path(name).name != name or not name.isprintable():
            raise InputError("That is not the name of a file.")
        room = min(limits.FILE_BYTES, _UPLOADS_BYTES - sum(own.stat().st_size for own in uploads.glob("*/*")))
        cause = f"the files opened in it may total {_UPLOADS_BYTES // 2**30} GiB" * (room < limits.FILE_BYTES)
        hint = "`ifthen explore FILE` reads a file where it lies, and needs no copy."
        with TemporaryDirectory(dir=uploads.parent) as folder:
            with replacing(Path(folder, name)) as arriving, arriving.open("wb") as file:
                async for chunk in _chunks(request, room, hint, cause):
                    file.write(chunk)
                    digest.update(chunk)
            return JSONResponse(self.documents.received(Path(folder, name), digest.hexdigest()[:24]))

    async def job(self, request: Request) -> Response:
        job, message = request.url.path.rpartition("/")[2], await _message(request)
        scene = message.scene(self.documents.reach(message.key, message.pinned))
        # The curves' own process has their points already.
        lane = self.lanes["curves" if job == "download" and scene.file.startswith("curves.") else job]
        reply = await lane.run((job, scene), request.is_disconnected)
        if isinstance(reply, dict):
            return JSONResponse(reply)
        content, notes = reply
        return Response(content, 200, {"ifthen-notes": json.dumps(notes)}, "application/octet-stream")

    def app(self, token: str) -> Starlette:
        plain = [
            self.setup,
            self.menu,
            self.document,
            self.source,
            self.keep,
            self.controls,
            self.forget,
            self.watch,
            self.save,
        ]
        routes = [
            *(Route(f"/api/{answer.__name__}", _threaded(answer), methods=["POST"]) for answer in plain),
            *(Route(f"/api/{job}", self.job, methods=["POST"]) for job in self.lanes),
            Route("/api/upload", self.upload, methods=["POST"]),
            Route("/", FileResponse(_STATIC / "index.html", media_type=_MEDIA_TYPES[".html"])),
            *(
                Route(f"/{path.relative_to(_STATIC).as_posix()}", FileResponse(path, media_type=kind))
                for path in _STATIC.rglob("*")
                if (kind := _MEDIA_TYPES.get(path.suffix))
            ),
        ]
        return Starlette(
            routes=[Mount(f"/{token}", routes=routes)],
            exception_handlers={Error: _refusal, ClientDisconnect: lambda *_: Response(status_code=400)},
            lifespan=self.lifespan,
        )


def _threaded(answer: Callable[[Message], dict[str, Any]]) -> Callable[[Request], Awaitable[Response]]:
    """An endpoint that waits for the disk in a thread, so that no slider waits with it."""

    async def endpoint(request: Request) -> Response:
        return JSONResponse(await run_in_threadpool(answer, await _message(request)))

    return endpoint


def _refusal(_request: Request, error: Exception) -> Response:
    assert isinstance(error, Error)
    status = 413 if isinstance(error, _TooLarge) else 422 if isinstance(error, LimitError) else 400
    return JSONResponse({"problem": described(error)}, status)


async def _chunks(request: Request, limit: int, hint: str = "", cause: str = "") -> AsyncIterator[bytes]:
    cause = cause or f"the limit is {limit / 2**20:,.0f} MiB"
    refusal = _TooLarge(f"This is too large for the explorer: {cause}.", hint=hint)
    if int(request.headers.get("content-length", 0)) > limit:
        raise refusal
    async for chunk in request.stream():
        if (limit := limit - len(chunk)) < 0:
            raise refusal
        yield chunk


async def _message(request: Request) -> Message:
    try:
        return Message(json.loads(b"".join([chunk async for chunk in _chunks(request, _REQUEST_BYTES)])))
    except (ValueError, RecursionError):
        raise InputError("The request is not JSON.") from None


def serve(source: Path | str, port: int, time_limit: float, announce: Callable[[str], None]) -> None:
    """Serve a file, the example of this name, or with "" the last model worked on, until interrupted.

    With port 0, any free one is taken.
    """
    try:
        listener = socket.create_server(("127.0.0.1", port))
    except OSError as error:
        hint = "Choose another, or leave --port out."
        raise InputError(
            f"Cannot listen on port {port}: {os.strerror(error.errno or 0).lower()}.", hint=hint
        ) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or each reply may wait 40 ms for an ACK
    with listener, TemporaryDirectory(prefix="ifthen-") as private:
        (uploads := Path(private, "uploads")).mkdir()
        documents = Documents(uploads, Drafts(state_folder()), source if isinstance(source, Path) else None)
        explorer = _Explorer(
            documents, documents.start(source if isinstance(source, str) else ""), time_limit
        )
        token, port = secrets.token_urlsafe(18), listener.getsockname()[1]
        config = uvicorn.Config(
            Guard(explorer.app(token), token, port, explorer.nonce),
            log_level="critical",
            ws="none",
            proxy_headers=False,
            timeout_graceful_shutdown=1,
        )
        server = uvicorn.Server(config)
        # Uvicorn raises a signal again once it has stopped, which by default would leave the uploads behind.
        for name in {"SIGINT", "SIGTERM", "SIGHUP"} & set(dir(signal)):
            signal.signal(getattr(signal, name), server.handle_exit)
        announce(f"http://127.0.0.1:{port}/{token}/")
        asyncio.run(server.serve([listener]))
