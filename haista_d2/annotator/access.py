"""How a person gets in: the project's token, the links that carry it, and the file that opens the browser."""

import hashlib
import html
import ipaddress
import os
import secrets
import socket
from pathlib import Path

import psutil
from platformdirs import user_state_path

from ..errors import HaistaError

_LOOPBACK = {"0.0.0.0": "127.0.0.1", "::": "::1"}  # of the addresses that stand for all


def project_token(project: str) -> str:
    """The same at every start. It is kept with the user, because a project's folder gets copied and shared."""
    path = _private_path(project, ".token")
    if not os.path.isfile(path) or not path.stat().st_size:  # noqa: PTH113 (It also says no without the right to look.)
        _write_private(path, secrets.token_urlsafe(24))
    return path.read_text("ascii").strip()


def links(address: str, port: int, token: str) -> list[str]:
    """The links to a server that listens on this address. For all addresses, those for other machines come first."""
    hosts = [*_own_addresses(address), _LOOPBACK[address]] if address in _LOOPBACK else [address]
    return [f"http://{f'[{host}]' if ':' in host else host}:{port}/?token={token}" for host in hosts]


def launch_page(project: str, link: str) -> Path:
    """A private file that leads to the link. A browser's command line is visible to all, so it gets this instead."""
    path, target = _private_path(project, ".html"), html.escape(link)
    _write_private(path, f'<meta http-equiv="refresh" content="0; url={target}"><a href="{target}">The annotator</a>')
    return path


def _own_addresses(wildcard: str) -> list[str]:
    """Those of the network interfaces that are up, or else the machine's name."""
    family = socket.AF_INET6 if ":" in wildcard else socket.AF_INET
    up = {name for name, stats in psutil.net_if_stats().items() if stats.isup}
    entries = [entry for name, own in psutil.net_if_addrs().items() if name in up for entry in own]
    addresses = [ipaddress.ip_address(entry.address) for entry in entries if entry.family == family]
    return [str(one) for one in addresses if not (one.is_loopback or one.is_link_local)] or [socket.gethostname()]


def _private_path(project: str, suffix: str) -> Path:
    # The id comes from a file that anyone may have made, so it is no name to use as it stands.
    name = hashlib.sha256(project.encode()).hexdigest()[:32]
    return user_state_path("haista", appauthor=False) / f"{name}{suffix}"


def _write_private(path: Path, text: str) -> None:
    try:
        path.parent.mkdir(0o700, parents=True, exist_ok=True)
        path.touch(0o600)
        path.write_text(text, "ascii")
    except OSError as error:
        raise HaistaError(
            f"{path.parent}: cannot keep the token here ({error.strerror}); "
            "set XDG_STATE_HOME to a folder of your own, or give HAISTA_TOKEN and --no-browser"
        ) from None
