"""Who may talk to the server, and what browsers may do with its answers."""

import hmac
import ipaddress
from dataclasses import dataclass
from urllib.parse import quote, urlsplit

from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import JSONResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from modelzoo.server.analysis import MOST_BYTES

COOKIE, OPEN_PATHS = "modelzoo", ("/login", "/api/v1/health")
MOST_BODY_BYTES = MOST_BYTES + 100_000  # a form has more than its file
TOO_LARGE = f"The upload is over {MOST_BYTES // 10**6} MB. Cut the recording shorter, or use `modelzoo predict`."
POLICY = (
    "default-src 'self'; script-src 'self'{}; style-src 'self' 'unsafe-inline'; img-src 'self' data:; "
    "object-src 'none'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'"
)
DOCS = ("/docs", "/redoc")  # their libraries start from a script in the page


@dataclass(frozen=True)
class Access:
    names: frozenset[str] = frozenset()  # of this server, beside localhost and its addresses
    token: str | None = None

    @property
    def cookie(self) -> str:
        """Other servers on the same host are sent it too, so it is not the token itself."""
        return hmac.new((self.token or "").encode(), b"browser", "sha256").hexdigest()

    def is_token(self, text: str) -> bool:
        return hmac.compare_digest(text.encode(), (self.token or "").encode())

    def admits(self, connection: HTTPConnection) -> bool:
        scheme, _, given = connection.headers.get("authorization", "").partition(" ")
        has_cookie = hmac.compare_digest(connection.cookies.get(COOKIE, "").encode(), self.cookie.encode())
        return not self.token or has_cookie or (scheme.lower() == "bearer" and self.is_token(given))

    def knows(self, host: str) -> bool:
        """Another site can point its own name at this computer, but an address cannot be pointed anywhere."""
        name = None
        try:
            name = urlsplit(f"//{host}").hostname
            return ipaddress.ip_address(name or "").is_loopback or bool(self.token)
        except ValueError:
            return name == "localhost" or name in self.names


class Guard:
    def __init__(self, app: ASGIApp, access: Access) -> None:
        self._app, self._access = app, access

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers["content-security-policy"] = POLICY.format(" 'unsafe-inline' blob:" * (scope["path"] in DOCS))
                headers["x-content-type-options"] = "nosniff"
                headers["cross-origin-resource-policy"] = headers["referrer-policy"] = "same-origin"
                headers.setdefault("cache-control", "no-cache")
            await send(message)

        refusal = None if scope["type"] == "lifespan" else self._refusal(HTTPConnection(scope))
        if refusal and scope["type"] == "websocket":
            await send({"type": "websocket.close"})
        else:
            await (refusal or self._app)(scope, receive, send_guarded)

    def _refusal(self, connection: HTTPConnection) -> Response | None:
        headers, path = connection.headers, connection.scope["path"]
        host = headers.get("host", "")
        if not self._access.knows(host):
            return JSONResponse({"detail": f"This server is not known as {host!r}. Start it with --allow-host."}, 400)
        if "origin" in headers and headers["origin"].lower().partition("://")[2] != host.lower():
            return JSONResponse({"detail": "Requests from another site's pages are refused."}, 403)
        if not (self._access.admits(connection) or path in OPEN_PATHS or path.startswith("/static/")):
            if "text/html" in headers.get("accept", "") and not path.startswith("/api/"):
                return RedirectResponse(f"/login?next={quote(path)}", 303)
            detail = "Sign in again, or send the server's token as `Authorization: Bearer TOKEN`."
            return JSONResponse({"detail": detail}, 401, {"www-authenticate": "Bearer"})
        if int(headers.get("content-length", 0)) > MOST_BODY_BYTES:
            return JSONResponse({"detail": TOO_LARGE}, 413)
        return None
