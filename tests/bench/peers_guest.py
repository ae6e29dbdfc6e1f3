"""The part of peers.py that runs in the guest: python3 peers_guest.py CLASS_PATH PROFILER...

It starts the services, lets each profiler watch them in turn, and writes the folder `results`.
"""

import concurrent.futures
import contextlib
import http.server
import itertools
import json
import os
import re
import shutil
import subprocess
import sys
import threading
import time
from pathlib import Path

import grpc
from service_mix import PYTHON, load, servers, spawn

RATE = 19
SETTLING_SECONDS, SECONDS = 20, 60
NEW_PROCESSES, NEW_PROCESS_SECONDS = 8, 1
RECEIVER, PPROF_PORT = "127.0.0.1:4317", 4567
RESULTS = Path("results")
COMMANDS = {
    "unspool": ["unspool", "daemon", "--dir", RESULTS.absolute() / "store"],
    "otel": ["./otel", f"-collection-agent={RECEIVER}", "-disable-tls", "-send-error-frames",
             f"-samples-per-second={RATE}"],
    # It wants a root certificate even for plain HTTP.
    "lightswitch": ["env", "SSL_CERT_FILE=roots.pem", "./lightswitch", "--sender=remote",
                    "--symbolizer=none", f"--server-url=http://127.0.0.1:{PPROF_PORT}",
                    f"--sample-freq={RATE}"],
}

# What each says once it samples. lightswitch says nothing, and is ready at its first request.
READY = {"unspool": "started: ", "otel": "Attached sched monitor"}


class Receiver(grpc.GenericRpcHandler):
    """Saves each request as it came, and accepts it."""
    numbers = itertools.count()

    def service(self, details):
        return grpc.unary_unary_rpc_method_handler(self.save)

    def save(self, request, context):
        (RESULTS / f"{next(self.numbers)}.otlp").write_bytes(request)
        return b""


class PprofReceiver(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        (RESULTS / f"{next(Receiver.numbers)}.pprof").write_bytes(body)
        self.send_response(200)
        self.end_headers()


def family(pid):
    children = "".join(path.read_text() for path in Path(f"/proc/{pid}/task").glob("*/children"))
    return [pid, *(member for child in children.split() for member in family(int(child)))]


def bpf_sum(pid, kind, field):
    """Sums a field over the distinct programs or maps that a process has open."""
    values = {}
    for path in Path(f"/proc/{pid}/fdinfo").iterdir():
        with contextlib.suppress(OSError):
            fields = dict(re.findall(r"(\w+):\s+(\d+)", path.read_text()))
            if f"{kind}_id" in fields and field in fields:
                values[fields[f"{kind}_id"]] = int(fields[field])
    return sum(values.values())


def read_costs(pid):
    """A process's clock has its ended threads, and /proc has its ended children."""
    members = family(pid)
    ticks = sum(int(word) for member in members for word in
                Path(f"/proc/{member}/stat").read_text().rpartition(")")[2].split()[13:15])
    user, nice, system, _, _, irq, softirq = map(int, Path("/proc/stat").read_text().split()[1:8])
    # See MAKE_PROCESS_CPUCLOCK in Linux's posix-timers.h.
    return {"own": sum(time.clock_gettime(~member << 3 | 2) for member in members) + ticks / 100,
            "bpf": bpf_sum(pid, "prog", "run_time_ns") / 1e9,
            "busy": (user + nice + system + irq + softirq) / 100}


def resident_bytes(pid):
    """Returns the anonymous bytes, and all. A page that a fork shares counts once.

    The guest's files are in memory, so /proc/PID/status would count those as shared memory.
    """
    text = ""
    with contextlib.suppress(OSError):
        for member in family(pid):
            text += Path(f"/proc/{member}/smaps_rollup").read_text()
    return [1024 * sum(map(int, re.findall(rf"^{field}:\s+(\d+)", text, re.M)))
            for field in ("Pss_Anon", "Pss")]


def run_briefly(command):
    process = spawn(*command, stdout=subprocess.DEVNULL)
    time.sleep(NEW_PROCESS_SECONDS)
    process.kill()
    usage = os.wait4(process.pid, 0)[2]
    return process.pid, usage.ru_utime + usage.ru_stime


def new_program(name):
    """Returns a copy of xz that no profiler has seen."""
    path = shutil.copy("/usr/bin/xz", f"/tmp/xz-{name}")
    with open(path, "ab") as file:
        file.write(os.urandom(8))
    return [path, "-9", "-c", PYTHON]


def is_ready(name, log):
    return READY[name] in log if name in READY else any(RESULTS.glob("*.pprof"))


def watch(name, ports):
    with open(RESULTS / f"{name}.log", "w") as log:
        profiler = spawn(*COMMANDS[name], stdout=log, stderr=log)
    while not is_ready(name, text := (RESULTS / f"{name}.log").read_text()):
        assert profiler.poll() is None, text
        time.sleep(0.5)
    with load(ports):
        time.sleep(SETTLING_SECONDS)
        start, before, peak = time.time(), read_costs(profiler.pid), [0, 0]
        while time.time() < start + SECONDS:
            peak = list(map(max, peak, resident_bytes(profiler.pid)))
            time.sleep(0.1)
        after = read_costs(profiler.pid)
    result = {key: after[key] - before[key] for key in after} | {
        "start_up": before["own"], "resident": peak, "start": start, "end": time.time(),
        "maps": bpf_sum(profiler.pid, "map", "memlock"),
        "native": [run_briefly(new_program(f"{name}{i}")) for i in range(NEW_PROCESSES)],
        "python": [run_briefly(["python3", "-c", "while True: sorted(map(str, range(999)))"])
                   for _ in range(NEW_PROCESSES)]}
    time.sleep(7)  # for the last export
    profiler.terminate()
    profiler.wait()
    return result


def main():
    RESULTS.mkdir()
    subprocess.run("ip link set lo up; mount -t debugfs none /sys/kernel/debug; "
                   "echo 1 >/proc/sys/kernel/bpf_stats_enabled", shell=True, check=True)
    server = grpc.server(concurrent.futures.ThreadPoolExecutor(1), [Receiver()])
    server.add_insecure_port(RECEIVER)
    server.start()
    threading.Thread(target=http.server.HTTPServer(("127.0.0.1", PPROF_PORT),
                                                   PprofReceiver).serve_forever,
                     daemon=True).start()
    with servers(sys.argv[1]) as ports:
        with load(ports):
            time.sleep(SETTLING_SECONDS)
        costs = {name: watch(name, ports) for name in sys.argv[2:]}
    (RESULTS / "costs").write_text(json.dumps(costs))


main()
