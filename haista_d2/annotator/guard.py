"""Who may talk to the server, and how much they may send."""

import hashlib
import secrets

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import JSONResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

MAX_BODY = 32 * 2**20  # bytes
MAX_UPLOAD = 256 * 2**20  # bytes, of a photo or an annotation file
_UPLOADS = ("/api/uploads", "/api/imports", "/api/drops/")
_COOKIE_LIFE = 90 * 24 * 3600  # seconds. Unsent work outlives the browser, so the right to send it must too.
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; frame-ancestors 'none'; base-uri 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}


class Guard:
    """Nothing gets through without the token, because other users of this machine reach loopback too."""

    def __init__(self, app: ASGIApp, token: str, project: str) -> None:
        self.app, self.token, self.project = app, token, project
        # Browsers share a host's cookies among its ports, so each token has a cookie of its own.
        self.cookie = f"haista-{hashlib.sha256(f'{project} {token}'.encode()).hexdigest()[:16]}"

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                for name, value in _HEADERS.items():
                    MutableHeaders(scope=message).setdefault(name, value)
            await send(message)

        answer = self._answer(Request(scope)) if scope["type"] == "http" else None
        await (answer or self.app)(scope, receive, send_with_headers)

    def _answer(self, request: Request) -> Response | None:
        """A refusal, or the redirect that trades the link's token for a cookie."""
        headers, path = request.headers, request.scope["path"]
        is_api = path.startswith("/api/")
        own_origins = [f"{scheme}://{headers.get('host', '')}" for scheme in ("http", "https")]
        other_site = is_api and headers.get("sec-fetch-site") in ("cross-site", "same-site")
        if other_site or headers.get("origin", own_origins[0]) not in own_origins:
            return _refuse(403, "requests from other sites are refused")
        if not is_api and self._is_token(request.query_params.get("token")):
            response = RedirectResponse("/", 303)
            response.set_cookie(self.cookie, self.token, _COOKIE_LIFE, httponly=True, samesite="lax")
            return response
        if headers.get("x-project", self.project) != self.project:
            return _refuse(412, "this address now serves another folder; start the annotator on this page's again")
        bearer = headers.get("authorization", "").removeprefix("Bearer ")
        if not self._is_token(bearer) and not self._is_token(request.cookies.get(self.cookie)):
            return _refuse(401, "this server needs its token; open the link that it printed")
        if "transfer-encoding" in headers:
            return _refuse(411, "send the body with its Content-Length")
        limit = MAX_UPLOAD if path.startswith(_UPLOADS) else MAX_BODY
        if int(headers.get("content-length", 0)) > limit:
            return _refuse(413, f"the limit for this request is {limit >> 20} MB")
        return None

    def _is_token(self, given: str | None) -> bool:
        return bool(given and secrets.compare_digest(given.encode(), self.token.encode()))


def _refuse(status: int, message: str) -> Response:
    return JSONResponse({"detail": message}, status)
