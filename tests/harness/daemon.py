"""Runs `unspool daemon` on the tests' own processes, in a folder and on a port of its own."""

import http.client
import itertools
import os
import re
import signal
import subprocess
from pathlib import Path
from typing import NamedTuple

from .build import output_of
from .paths import UNSPOOL
from .profile import Profile, Stacks
from .recording import RATE, TIMEOUT, wait_until

NUMBERS = itertools.count()


class Answer(NamedTuple):
    status: int
    headers: http.client.HTTPMessage
    body: bytes


def held(lab, *command):
    """Starts a process that runs `command` only once its stdin is closed, as finish() does."""
    return lab.spawn("sh", "-c", 'read -r _; exec "$@"', "sh", *command)


def certificate(folder, name="localhost"):
    """Returns the paths of a self-signed certificate and of its key."""
    paths = [folder / f"{name}-{next(NUMBERS)}.{kind}" for kind in ("pem", "key")]
    output_of("openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256",
              "-nodes", "-subj", f"/CN={name}", "-addext", f"subjectAltName=DNS:{name}",
              "-out", paths[0], "-keyout", paths[1])
    return paths


def parse_metrics(text):
    return {name: float(value) for name, value in re.findall(r"^unspool_(\S+) (\S+)$", text, re.M)}


class Daemon:
    """`target` is a process, or the flags for one. Keywords go into its configuration file."""

    def __init__(self, lab, target, *flags, under=(), wait=True, program=UNSPOOL, **settings):
        self.folder, self.store = lab.folder, lab.folder / "store"
        self.config = lab.folder / f"{next(NUMBERS)}.conf"
        self.log_file = self.config.with_suffix(".log")
        self.settings = {"frequency": RATE, "dir": self.store, "listen": "127.0.0.1:0"}
        self.configure(**settings)
        self.tls = None
        target = ["-p", target.pid] if isinstance(target, subprocess.Popen) else target
        with open(self.log_file, "w") as log:
            self.process = lab.spawn(*under, program, "daemon", "--config", self.config, *target,
                                     *flags, stdout=log, stderr=log)
        if wait:
            self.wait_for_log("started: ")

    def configure(self, **settings):
        self.settings |= settings
        lines = (f"{key} = {value}\n" for key, value in self.settings.items())
        self.config.write_text("".join(lines))

    @property
    def log(self):
        return self.log_file.read_text()

    def wait_for_log(self, text, times=1):
        def logged():
            ended = self.process.poll() is not None
            assert not ended or self.log.count(text) >= times, self.log
            return self.log.count(text) >= times

        wait_until(logged, f"'{text}' in the log")

    def reload(self, outcome="reloaded: ", **settings):
        before = self.log.count(outcome)
        self.configure(**settings)
        self.process.send_signal(signal.SIGHUP)
        self.wait_for_log(outcome, before + 1)

    def finish(self):
        """Waits for the daemon to end. Returns its counts of samples taken, written and lost.

        Samples that the kernel skipped are left out, as any other tracer here can cause those.
        """
        assert self.process.wait(TIMEOUT) == 0, self.log
        taken, written, lost, skipped = map(int, re.search(
            r"stopped: (\d+) samples taken, (\d+) written, (\d+) lost(?: \((\d+) of those)?",
            self.log).groups(0))
        return taken - skipped, written, lost - skipped

    def stop(self):
        self.process.terminate()
        return self.finish()

    def child(self, name):
        pid = self.process.pid
        for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split():
            try:
                if Path(f"/proc/{child}/comm").read_text() == f"{name}\n":
                    return int(child)
            except (FileNotFoundError, ProcessLookupError):
                pass

    def descriptors(self):
        """Maps each descriptor of the collector to the file that it refers to."""
        links = {}
        for link in Path(f"/proc/{self.process.pid}/fd").iterdir():
            try:
                links[link] = os.readlink(link)
            except FileNotFoundError:
                pass
        return links

    @property
    def port(self):
        return int(re.findall(r"serving on \S+:(\d+)", self.log)[-1])

    def url(self, path):
        return f"http://127.0.0.1:{self.port}{path}"

    def get(self, path, method="GET", body=None, **headers):
        connection = (http.client.HTTPSConnection("localhost", self.port, timeout=TIMEOUT,
                                                  context=self.tls) if self.tls else
                      http.client.HTTPConnection("127.0.0.1", self.port, timeout=TIMEOUT))
        connection.request(method, path, body, headers)
        with connection.getresponse() as response:
            return Answer(response.status, response.headers, response.read())

    def profile(self, path):
        answer = self.get(path)
        assert answer.status == 200, answer.body
        assert answer.headers["Content-Type"] == "application/octet-stream"
        file = self.folder / f"answer-{next(NUMBERS)}.pb.gz"
        file.write_bytes(answer.body)
        return Profile(file)

    def metrics(self):
        return parse_metrics(self.get("/metrics").body.decode())

    def wait_for_more(self, metric, more=1):
        wanted = self.metrics()[metric] + more
        wait_until(lambda: self.metrics()[metric] >= wanted, f"{metric} to reach {wanted}")

    def files(self):
        return sorted(self.store.glob("*.pb.gz"))

    def stored(self):
        return Stacks(stack for file in self.files() for stack in Profile(file).stacks)
