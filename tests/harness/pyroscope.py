"""A stand-in for Pyroscope's /ingest that enforces its default limits, and gives its answers."""

import gzip
import http.server
import json
import re
import ssl
import threading
import time
import urllib.parse
from typing import NamedTuple

from .profile import Profile, Stacks, message_class

NAME = re.compile(r"([\w./-]+)\{((?:[\w.]+=[^,}]*(?:,[\w.]+=[^,}]*)*)?)\}", re.ASCII)
MAX_SIZE, BURST_SIZE = 4 << 20, 2_000_000
MAX_RECORDS, MAX_DEPTH, MAX_SERIES = 16_000, 1000, 5000


class Push(NamedTuple):
    service: str
    labels: dict
    headers: dict
    profile: Profile


class Refusal(Exception):
    pass


def require(condition, status, reason):
    if not condition:
        raise Refusal(status, reason)


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self):
        server = self.server
        body = self.rfile.read(int(self.headers["Content-Length"]))
        server.arrivals.append(time.monotonic())
        server.awake.wait()
        try:
            server.ingest(self.path, self.headers, body)
            status, answer = 200, b""
        except Refusal as refusal:
            status, answer = refusal.args[0], json.dumps({"message": refusal.args[1]}).encode()
        self.send_response(status)
        self.send_header("Content-Length", len(answer))
        if status == 429:
            self.send_header("Retry-After", 2)
        self.end_headers()
        self.wfile.write(answer)

    def log_message(self, *arguments):
        pass


class Pyroscope(http.server.ThreadingHTTPServer):
    """`script` lists the statuses of the next answers; then `outage`, if set, is that of all."""

    def __init__(self, folder, tls=None):
        super().__init__(("127.0.0.1", 0), Handler)
        self.folder, self.script, self.outage, self.authorization = folder, [], None, None
        self.pushes, self.arrivals, self.violations, self.series = [], [], [], set()
        self.awake = threading.Event()
        self.awake.set()
        self.url = f"http://127.0.0.1:{self.server_port}"
        if tls:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(*tls)
            self.socket = context.wrap_socket(self.socket, server_side=True)
            self.url = f"https://localhost:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def close(self):
        self.awake.set()
        self.shutdown()
        self.server_close()
        assert not self.violations

    @property
    def stacks(self):
        return Stacks(stack for push in self.pushes for stack in push.profile.stacks)

    def ingest(self, path, headers, body):
        status = self.script.pop(0) if self.script else self.outage or 200
        require(status == 200, status, "as the test wishes")
        require(self.authorization in (None, headers["Authorization"]), 401,
                f"bad credentials: {headers['Authorization']}")
        try:
            self.pushes.append(self.validate(path, headers, body))
        except Exception as violation:
            self.violations.append(violation)
            raise

    def validate(self, path, headers, body):
        url = urllib.parse.urlsplit(path)
        query = dict(urllib.parse.parse_qsl(url.query, errors="strict"))
        require(url.path == "/ingest", 404, "no such route")
        name = NAME.fullmatch(query["name"])
        require(name and query["format"] == "pprof", 400, "bad name or format")
        require(time.time() - 3600 <= int(query["from"]) <= int(query["until"])
                <= time.time() + 600, 422, "outside the ingestion window")

        content = gzip.decompress(body)
        require(len(content) <= MAX_SIZE, 422, "too large")
        require(len(content) <= BURST_SIZE, 429, "over the burst limit")
        message = message_class().FromString(content)  # It raises on invalid UTF-8.
        require(0 < len(message.sample) <= MAX_RECORDS, 422, "too many samples, or none")
        require(all(len(sample.location_id) <= MAX_DEPTH for sample in message.sample), 422,
                "the real server would drop the leaf end in silence")
        file = self.folder / "pushed.pb.gz"
        file.write_bytes(body)
        profile = Profile(file)
        require("-" not in "".join(profile.sample_types), 422, "bad sample type")
        self.series |= {frozenset(item for item in stack.labels.items() if isinstance(item[1], str))
                        for stack in profile.stacks}
        require(len(self.series) <= MAX_SERIES, 429, "too many series")
        labels = dict(pair.split("=", 1) for pair in name[2].split(",") if pair)
        return Push(name[1], labels, dict(headers), profile)
