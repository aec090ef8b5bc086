"""A sandbox's only way out: an HTTP proxy to the allowed hosts, and forwarding of the allowed loopback ports.

The sandbox has a network of its own, with nothing but loopback. It hands over sockets that listen there, and the
gateway serves them from this machine's network.
"""

import asyncio
import re
import socket
from base64 import b64encode
from collections.abc import Sequence
from contextlib import closing, suppress
from typing import NamedTuple
from urllib.parse import unquote, urlsplit
from urllib.request import getproxies, proxy_bypass

from evaluator_agent._util.errors import EvaluatorError
from evaluator_agent._util.loop import start_thread
from evaluator_agent._util.translation import t

_PROXY_PORT = 61080  # above the ports that the kernel hands out
_PROXY_URL = f"http://127.0.0.1:{_PROXY_PORT}"
NODE_PROXY_MOUNT = "/sandbox/.node_proxy.js"
LOOPBACK_NAMES = ("localhost", "127.0.0.1", "0.0.0.0", "::1")
_WEB_PORTS = {"http": 80, "https": 443}
_HOST_NAME = re.compile(r"(\*\.)?[a-z0-9_-]+(\.[a-z0-9_-]+)*|[0-9a-f]*:[0-9a-f:.]+")
_FIRST_UNPRIVILEGED_PORT = 1024
_MAX_CONNECTIONS = 128
_MAX_REFUSED_KEPT = 100
_CHUNK_BYTES = 2**16
_TUNNEL_OPEN = b"HTTP/1.1 200 Connection established\r\n\r\n"

_Streams = tuple[asyncio.StreamReader, asyncio.StreamWriter]


class AllowedHost(NamedTuple):
    name: str  # `*.example.com` stands for every name that ends so
    port: int | None = None  # None: any

    @classmethod
    def parse(cls, text: str) -> "AllowedHost":
        """Read `host`, `host:port`, `*.host` or a URL."""
        with suppress(ValueError):
            url = urlsplit(text if "://" in text else f"//{text}")
            if _HOST_NAME.fullmatch(name := (url.hostname or "").encode("idna").decode().removesuffix(".")):
                return cls(name, url.port or _WEB_PORTS.get(url.scheme))
        raise EvaluatorError(
            t("'{text}' is not a host. Write it as api.example.com, *.example.com or localhost:8080.", text=text)
        )

    def covers(self, other: "AllowedHost") -> bool:
        if self.name in LOOPBACK_NAMES:
            same_name = other.name in LOOPBACK_NAMES
        else:
            same_name = other.name.endswith(self.name[1:]) if self.name.startswith("*.") else other.name == self.name
        return same_name and (self.port == other.port or None in (self.port, other.port))

    def __str__(self) -> str:
        name = f"[{self.name}]" if ":" in self.name else self.name
        return name if self.port in (None, *_WEB_PORTS.values()) else f"{name}:{self.port}"


def ports_inside(hosts: Sequence[AllowedHost]) -> list[int]:
    """The ports to listen on in the sandbox: the proxy's, and then those forwarded to this machine's loopback."""
    return [_PROXY_PORT, *_forwarded(hosts)]


def proxy_variables(hosts: Sequence[AllowedHost]) -> dict[str, str]:
    """Loopback stays inside the sandbox, but for a name that is allowed with no port that could be forwarded."""
    proxied = {host.name for host in hosts if not _forwarded([host])}
    direct = ",".join(name for name in (*LOOPBACK_NAMES, "sandbox") if name not in proxied)
    return {
        **dict.fromkeys(("HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"), _PROXY_URL),
        **dict.fromkeys(("NO_PROXY", "no_proxy"), direct),
        "NODE_USE_ENV_PROXY": "1",
        **({"NODE_OPTIONS": f"--require={NODE_PROXY_MOUNT}"} if proxied else {}),
    }


def _forwarded(hosts: Sequence[AllowedHost]) -> dict[int, AllowedHost]:
    local = (host for host in hosts if host.name in LOOPBACK_NAMES)
    return {host.port: host for host in local if host.port and host.port >= _FIRST_UNPRIVILEGED_PORT}


class Gateway:
    """Serves the `listeners` of one session, which are in the order of `ports_inside`."""

    def __init__(self, listeners: list[socket.socket], allowed: Sequence[AllowedHost]) -> None:
        self.refused: list[AllowedHost] = []
        self._allowed = allowed
        self._connections: set[asyncio.Task[None]] = set()
        self._close_signal, closed = socket.socketpair()
        # The loop is its own, so that an agent which blocks the shared one does not stall its commands.
        start_thread(asyncio.run, self._serve(listeners, closed))

    def close(self) -> None:
        self._close_signal.close()

    async def _serve(self, listeners: list[socket.socket], closed: socket.socket) -> None:
        targets = [None, *_forwarded(self._allowed).values()]
        accepting = [asyncio.create_task(self._accept(*pair)) for pair in zip(listeners, targets, strict=True)]
        with closed:
            closed.setblocking(False)
            await asyncio.get_running_loop().sock_recv(closed, 1)
        for task in (*accepting, *self._connections):
            task.cancel()

    async def _accept(self, listener: socket.socket, target: AllowedHost | None) -> None:
        with listener:
            listener.setblocking(False)
            while True:
                # Each one takes file descriptors of the evaluator's.
                while len(self._connections) >= _MAX_CONNECTIONS:
                    await asyncio.wait(self._connections, return_when=asyncio.FIRST_COMPLETED)
                connection, _ = await asyncio.get_running_loop().sock_accept(listener)
                self._connections.add(task := asyncio.create_task(self._handle(connection, target)))
                task.add_done_callback(self._connections.discard)

    async def _handle(self, connection: socket.socket, target: AllowedHost | None) -> None:
        client = await asyncio.open_connection(sock=connection)
        with closing(client[1]), suppress(OSError, EOFError, ValueError, asyncio.LimitOverrunError, EvaluatorError):
            if server := await (asyncio.open_connection(*target) if target else self._answer_proxy_request(*client)):
                with closing(server[1]):
                    await asyncio.gather(_copy(client[0], server[1]), _copy(server[0], client[1]))

    async def _answer_proxy_request(
        self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
    ) -> _Streams | None:
        """Read the request's head, and connect to its host if that is allowed. Nothing else is even looked up."""
        request, *headers = (await reader.readuntil(b"\r\n\r\n")).decode("latin-1").split("\r\n")[:-2]
        method, address, version = request.split(" ")
        tunnel = method == "CONNECT"
        host = AllowedHost.parse(address)
        host = host._replace(port=host.port or _WEB_PORTS["https"])
        if not any(allowed.covers(host) for allowed in self._allowed):
            if host not in self.refused and len(self.refused) < _MAX_REFUSED_KEPT:
                self.refused.append(host)
            writer.write(_error_response(403, f"The sandbox does not allow {host}"))
            return None
        proxy = _proxy_of_this_machine(host, "https" if tunnel else "http")
        try:
            server = await asyncio.open_connection(*(proxy.host if proxy else host))
        except OSError:
            writer.write(_error_response(502, f"{host} cannot be reached"))
            return None
        if tunnel and not proxy:
            writer.write(_TUNNEL_OPEN)
            return server
        # The head is written anew, so that whoever reads it next cannot find another host in it.
        url = urlsplit(address)
        authority = f"{host._replace(port=None)}:{host.port}"
        path = (url.path or "/") + f"?{url.query}" * bool(url.query)
        address = authority if tunnel else f"http://{authority}{path}" if proxy else path
        headers = [line for line in headers if not line.lower().startswith(("proxy-", "connection:", "host:"))]
        headers += [f"Host: {authority.removesuffix(':80')}", *(proxy.headers if proxy else ())]
        headers += [] if tunnel else ["Connection: close"]  # the client's next request may be for another host
        server[1].write("\r\n".join([f"{method} {address} {version}", *headers, "", ""]).encode("latin-1"))
        return server


class _Proxy(NamedTuple):
    host: AllowedHost
    headers: list[str]


def _proxy_of_this_machine(host: AllowedHost, scheme: str) -> _Proxy | None:
    if not (address := getproxies().get(scheme)) or host.name in LOOPBACK_NAMES or proxy_bypass(host.name):
        return None
    url = urlsplit(address if "://" in address else f"//{address}")
    login = b64encode(unquote(f"{url.username}:{url.password or ''}").encode()).decode()
    headers = [f"Proxy-Authorization: Basic {login}"] if url.username else []
    return _Proxy(AllowedHost(url.hostname or "", url.port or _WEB_PORTS["http"]), headers)


def _error_response(status: int, reason: str) -> bytes:
    """The reason is in the status line too, which is all that clients show of a failed tunnel."""
    head = f"HTTP/1.1 {status} {reason}\r\nContent-Length: {len(reason) + 1}\r\nConnection: close"
    return f"{head}\r\n\r\n{reason}\n".encode()


async def _copy(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    while data := await reader.read(_CHUNK_BYTES):
        writer.write(data)
        await writer.drain()
    writer.write_eof()
