"""Who may talk to the server, and how much they may send."""

import ipaddress
import secrets

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import JSONResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

MAX_BODY = 32 * 2**20  # bytes
MAX_UPLOAD = 256 * 2**20  # bytes, of a photo or an annotation file
_UPLOADS = ("/api/uploads", "/api/imports")
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; frame-ancestors 'none'; base-uri 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}


def is_loopback(host: str) -> bool:
    try:
        return host.lower() == "localhost" or ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return False


class Guard:
    """Without a token, only requests that are addressed to this machine by a loopback name get through."""

    def __init__(self, app: ASGIApp, token: str | None, project: str) -> None:
        self.app, self.token, self.project, self.cookie = app, token, project, f"haista-{project}"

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
        host = headers.get("host", "")
        if not self.token and not is_loopback(host if host.endswith("]") else host.rpartition(":")[0] or host):
            return _refuse(403, "this server answers only to localhost; for another name, start it with --token")
        foreign = headers.get("sec-fetch-site") in ("cross-site", "same-site") and path.startswith("/api/")
        if foreign or headers.get("origin", f"http://{host}") not in (f"http://{host}", f"https://{host}"):
            return _refuse(403, "requests from other sites are refused")
        if self.token and self._is_token(request.query_params.get("token")) and not path.startswith("/api/"):
            response = RedirectResponse("/", 303)
            response.set_cookie(self.cookie, self.token, httponly=True, samesite="lax")
            return response
        given = (request.cookies.get(self.cookie), headers.get("authorization", "").removeprefix("Bearer "))
        if self.token and not any(map(self._is_token, given)):
            return _refuse(401, "this server needs its token; open the link that it printed")
        if headers.get("x-project", self.project) != self.project:
            return _refuse(412, "this address now serves another folder; start the annotator on this page's again")
        if "transfer-encoding" in headers:
            return _refuse(411, "send the body with its Content-Length")
        limit = MAX_UPLOAD if path in _UPLOADS else MAX_BODY
        if int(headers.get("content-length", 0)) > limit:
            return _refuse(413, f"the limit for this request is {limit >> 20} MB")
        return None

    def _is_token(self, given: str | None) -> bool:
        return bool(given and self.token and secrets.compare_digest(given.encode(), self.token.encode()))


def _refuse(status: int, message: str) -> Response:
    return JSONResponse({"detail": message}, status)
