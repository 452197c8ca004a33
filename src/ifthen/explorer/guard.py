"""Who may speak to the server: only the page that was opened from the printed address."""

import secrets
from dataclasses import dataclass

from starlette.datastructures import Headers
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

# Should a name ever slip through as markup, it could still run nothing and reach nowhere.
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self' 'nonce-{nonce}'; connect-src 'self'; "
    "img-src 'self' blob:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)
_HEADERS = [
    (b"x-content-type-options", b"nosniff"),
    (b"referrer-policy", b"same-origin"),
    (b"cache-control", b"no-store"),
]


@dataclass(frozen=True)
class Guard:
    """The token is the first part of every path. Unlike a cookie, it is never sent to another local port."""

    app: ASGIApp
    token: str
    port: int
    nonce: str  # of the one style sheet that the editor writes into the page

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def sending(message: Message) -> None:
            if message["type"] == "http.response.start":
                policy = _POLICY.format(nonce=self.nonce).encode()
                message["headers"] = [*message["headers"], (b"content-security-policy", policy), *_HEADERS]
            await send(message)

        refusal = scope["type"] != "lifespan" and self._refusal(scope)
        await (PlainTextResponse(refusal, 403) if refusal else self.app)(scope, receive, sending)

    def _refusal(self, scope: Scope) -> str:
        headers = Headers(scope=scope)
        host, port = headers.get("host"), "" if self.port == 80 else f":{self.port}"
        if host not in (f"127.0.0.1{port}", f"localhost{port}"):
            return "The explorer answers only at its own address."
        if headers.get("origin", f"http://{host}") != f"http://{host}":
            return "The explorer answers only its own page."
        given = scope["path"].removeprefix("/").partition("/")[0]
        if not secrets.compare_digest(given.encode(), self.token.encode()):
            return "Open the whole address that `ifthen explore` printed. It is new each time."
        return ""
