"""A receiver on loopback that answers POST /ingest as Grafana Pyroscope does.

The limits are its defaults (pkg/validation), and the statuses those of its ingest handler: 400 for
a name that does not parse, 413 for a body that is too large, 429 past the rate limit, and 422 for
every other failure, whether of the profile or of the server.
"""

import dataclasses
import email.message
import gzip
import http.server
import json
import re
import ssl
import threading
import time
import urllib.parse
from pathlib import Path
from typing import Any

from exports import protobuf_field, varints

NAME = re.compile(r"([\w./-]+)\{((?:[\w.]+=[^,{}]+,?)*)\}", re.ASCII)


class Refusal(Exception):
    """A status and a message."""


def failure(code: str, message: str) -> Refusal:
    return Refusal(422, f"pushing IngestInput-pprof failed {code}: {message}")


class Push:
    def __init__(self, path: str, headers: email.message.Message, body: bytes) -> None:
        url = urllib.parse.urlsplit(path)
        self.query = dict(urllib.parse.parse_qsl(url.query))
        self.headers, self.body = headers, body
        name = NAME.fullmatch(self.query.get("name", ""))
        if url.path != "/ingest" or self.query.get("format") != "pprof" or not name:
            raise Refusal(400, "name: invalid service name")
        if not 0 <= int(self.query["from"]) < int(self.query["until"]):
            raise Refusal(400, "invalid times")
        self.service = name[1]

        profile = gzip.decompress(body)
        strings = [text.decode() for text in protobuf_field(profile, 6)]
        samples = list(protobuf_field(profile, 2))
        self.size, self.stacks = len(profile), len(samples)
        self.time_ns = next(protobuf_field(profile, 9), 0)
        self.types = [strings[next(protobuf_field(kind, 1))] for kind in protobuf_field(profile, 1)]
        self.samples = sum(next(varints(next(protobuf_field(sample, 2)))) for sample in samples)
        self.series = {(name[0], *(strings[next(protobuf_field(label, 2))]
                                   for label in protobuf_field(sample, 3))) for sample in samples}


class Handler(http.server.BaseHTTPRequestHandler):
    receiver: "Server"

    def log_message(self, *arguments: Any) -> None:
        pass

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["Content-Length"]))
        troubles = self.receiver.troubles
        trouble = troubles.pop(0) if troubles else None
        if trouble == "slow":
            self.rfile.read(1)  # until the client gives up
            return
        status, text = 200, b""
        try:
            self.receiver.take(Push(self.path, self.headers, body), trouble)
        except Refusal as refusal:
            status = refusal.args[0]
            text = json.dumps({"code": "invalid_argument", "message": refusal.args[1]}).encode()
        self.receiver.answers.append(status)
        self.send_response(status)
        self.send_header("Content-Length", str(len(text)))
        self.end_headers()
        self.wfile.write(text)


@dataclasses.dataclass
class Server:
    """It refuses connections until serve() is called."""

    # What befalls the first requests: None, "slow", "outage", "invalid" or a status.
    troubles: list[str | int | None]
    certificate: Path | None = None
    fails_on: int | None = None  # a push of this many samples always meets an outage
    body_bytes: int = 1 << 30
    burst_bytes: int = 2 << 20
    bytes_per_second: int = 4 << 20
    size_most: int = 4 << 20
    stacks_most: int = 16000
    age_most_s: int = 3600
    series_most: int = 5000

    def __post_init__(self) -> None:
        self.received: list[Push] = []
        self.answers: list[int] = []
        self.allowance, self.allowed_at = float(self.burst_bytes), time.monotonic()
        handler = type("BoundHandler", (Handler,), {"receiver": self})
        self.http = http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler, False)
        self.http.server_bind()
        self.url = f"http{'s' if self.certificate else ''}://127.0.0.1:{self.http.server_port}"
        self.thread = threading.Thread(target=self.http.serve_forever, args=(0.05,))

    def serve(self) -> "Server":
        self.http.server_activate()
        if self.certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(self.certificate)
            self.http.socket = context.wrap_socket(self.http.socket, server_side=True)
        self.thread.start()
        return self

    def close(self) -> None:
        if self.thread.is_alive():
            self.http.shutdown()
        self.http.server_close()

    def limit_rate(self, size: int) -> None:
        now = time.monotonic()
        earned = (now - self.allowed_at) * self.bytes_per_second
        self.allowance, self.allowed_at = min(self.allowance + earned, self.burst_bytes), now
        if size > self.allowance:
            raise Refusal(429, "push rate limit exceeded")
        self.allowance -= size

    def validate(self, push: Push) -> None:
        for broken, message in [
                (not -600 < time.time() - push.time_ns / 1e9 < self.age_most_s,
                 "is outside of ingestion window"),
                (push.size > self.size_most, "exceeds the size limit"),
                (push.stacks > self.stacks_most, "exceeds the samples count limit"),
                (not all(re.fullmatch(r"[A-Za-z_]\w*", kind) for kind in push.types),
                 "has an invalid sample type")]:
            if broken:
                raise failure("invalid_argument", f"the profile {message}")
        series = push.series.union(*(earlier.series for earlier in self.received))
        if len(series) > self.series_most:
            raise failure("resource_exhausted", "Maximum active series limit exceeded")

    def take(self, push: Push, trouble: str | int | None) -> None:
        if isinstance(trouble, int):
            raise Refusal(trouble, "trouble")
        if len(push.body) > self.body_bytes:
            raise Refusal(413, "request body too large")
        self.limit_rate(push.size)
        if trouble == "invalid":
            raise failure("invalid_argument", "malformed profile")
        self.validate(push)
        if trouble == "outage" or push.samples == self.fails_on:
            raise failure("unavailable", "no ingester is ready")
        self.received.append(push)

    def samples(self, service: str | None = None) -> int:
        return sum(push.samples for push in self.received if service in (None, push.service))
