"""A loopback HTTP server with routes, a request log and faults. The service fakes build on it."""

import contextlib
import json
import re
import socket
import threading
import time
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from socketserver import TCPServer
from urllib.parse import parse_qsl, unquote, urlsplit


@dataclass
class Request:
    method: str
    path: str
    query: dict
    headers: object
    body: bytes
    kind: str = ""
    """The name of the method that serves it."""

    @property
    def json(self):
        return json.loads(self.body)

    @property
    def is_write(self):
        return self.method not in ("GET", "HEAD", "OPTIONS")


@dataclass
class Reply:
    body: object = None
    """Bytes go out as they are, and anything else as JSON."""
    status: int = 200
    headers: dict = field(default_factory=dict)


@dataclass
class Fault:
    """Replaces the reply. With no `reply`, the connection is dropped."""

    reply: Reply | None = None
    after_effect: bool = False
    """The request is carried out first, as when a reply is lost."""
    cut: bool = False
    """Half of the true reply is sent."""
    stall_seconds: float = 0


def numbers_from(first):
    """Tests copy a fake's state, and from Python 3.14 on an `itertools.count` cannot be copied."""
    return iter(range(first, 2**31))


def route(method, pattern):
    """Marks a method `(self, request, **named_groups) -> Reply`."""

    def mark(function):
        function.route = (method, re.compile(pattern, re.IGNORECASE))
        return function

    return mark


class FakeService:
    """A context manager. Leaving it fails if a call came that it does not know."""

    def __init__(self):
        self.requests = []
        self.unknown = []
        self.latency = 0
        self.faults = lambda request: None
        """Called for each request. Returns a `Fault` or None."""
        self.lock = threading.RLock()
        members = (getattr(type(self), name) for name in dir(type(self)))
        self._routes = [member for member in members if hasattr(member, "route")]
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.service = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        self._server.start()
        return self

    def __exit__(self, error_type, *_):
        self._server.stop()
        assert error_type or not self.unknown, f"calls that the fake does not know: {self.unknown}"

    def drop_connections(self):
        self._server.drop_connections()

    def fail(self, kind, fault, times=1):
        """Applies a fault to the next requests of one kind."""
        earlier, left = self.faults, [fault] * times
        self.faults = lambda request: left.pop() if request.kind == kind and left else earlier(request)

    def calls(self, kind):
        return [request for request in self.requests if request.kind == kind]

    @property
    def writes(self):
        return [request for request in self.requests if request.is_write]

    def refusal(self, request):
        """A `Reply` for a request without the right credentials, else None."""

    def reject(self, what):
        """For a call, parameter or field that the specs do not have."""
        self.unknown.append(what)
        return Reply({"message": f"unknown call: {what}"}, 400)

    def _serve(self, request):
        action = self._action_for(request)
        with self.lock:
            self.requests.append(request)
        fault = self.faults(request)
        if self.latency:
            time.sleep(self.latency)
        if fault and not (fault.after_effect or fault.cut):
            return fault.reply, fault
        with self.lock:
            reply = self.refusal(request) or action()
            reply = Reply(_encode(reply.body), reply.status, {**_content_type(reply.body), **reply.headers})
        return (fault.reply if fault and not fault.cut else reply), fault

    def _action_for(self, request):
        for function in self._routes:
            method, pattern = function.route
            if method == request.method and (found := pattern.fullmatch(request.path)):
                request.kind = function.__name__
                return lambda: function(self, request, **found.groupdict())
        return lambda: self.reject(f"{request.method} {request.path}")


def _encode(body):
    return body if isinstance(body, bytes) else b"" if body is None else json.dumps(body).encode()


def _content_type(body):
    return (
        {} if body is None or isinstance(body, bytes) else {"Content-Type": "application/json; charset=utf-8"}
    )


class _Server(ThreadingHTTPServer):
    """Sleeps until a client comes, where `serve_forever` would wake often to see whether it must stop."""

    request_queue_size = 128

    def server_bind(self):
        TCPServer.server_bind(self)  # without the slow look-up of this machine's name
        self.server_port = self.server_address[1]

    def start(self):
        self._is_stopping = False
        self.connections = set()
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._thread.start()

    def _serve(self):
        while not self._is_stopping:
            self.handle_request()

    def stop(self):
        self._is_stopping = True
        with contextlib.suppress(OSError):  # it may have stopped already
            socket.create_connection(self.server_address).close()
        self._thread.join()
        self.server_close()
        self.drop_connections()

    def drop_connections(self):
        for connection in list(self.connections):
            with contextlib.suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def process_request(self, request, client_address):
        self.connections.add(request)
        super().process_request(request, client_address)

    def close_request(self, request):
        self.connections.discard(request)
        super().close_request(request)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"  # the services keep a connection open too
    disable_nagle_algorithm = True
    wbufsize = -1  # headers and body go out together, so the client wakes once

    def handle(self):
        with contextlib.suppress(ConnectionError):  # a client that was killed
            super().handle()

    def finish(self):
        with contextlib.suppress(ConnectionError):  # a reply to that client is still in the buffer
            super().finish()

    def _handle(self):
        url = urlsplit(self.path)
        length = int(self.headers.get("Content-Length") or 0)
        body = self.rfile.read(length)
        if len(body) < length:
            return
        request = Request(self.command, unquote(url.path), dict(parse_qsl(url.query)), self.headers, body)
        reply, fault = self.server.service._serve(request)
        if fault:
            time.sleep(fault.stall_seconds)
        if reply is None or (fault and fault.cut):
            self.close_connection = True
        if reply is None:
            return
        payload = _encode(reply.body)
        with contextlib.suppress(OSError):
            self.send_response(reply.status)
            for name, value in {
                **_content_type(reply.body),
                **reply.headers,
                "Content-Length": len(payload),
            }.items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(payload[: len(payload) // 2] if fault and fault.cut else payload)

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = do_OPTIONS = _handle

    def log_message(self, *_):
        pass
