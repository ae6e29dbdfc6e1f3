"""The daemon's routes, who may use them, and the limits on clients."""

import base64
import contextlib
import mmap
import os
import re
import shutil
import signal
import socket
import ssl
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from harness.build import output_of, workload
from harness.checks import CHAIN, assert_share, has_chain
from harness.daemon import Daemon, certificate, held
from harness.paths import ROOT
from harness.processes import proc_text
from harness.profile import Profile
from harness.recording import TIMEOUT, in_private_mounts, wait_until
from harness.reporting import report, top_rows
from harness.steering import Steering

SCRAPE = "/debug/pprof/profile?seconds="


def connect(daemon, request=""):
    client = socket.create_connection(("127.0.0.1", daemon.port), TIMEOUT)
    client.sendall(request.encode())
    return client


def sockets(daemon):
    """Counts the sockets of the collector, which has one more for each running scrape."""
    return sum(to.startswith("socket:") for to in daemon.descriptors().values())


def broker_of(daemon):
    server = daemon.child("unspool-server")
    return int(Path(f"/proc/{server}/task/{server}/children").read_text())


def test_go_tool_pprof_scrapes_it(lab, busy):
    daemon = Daemon(lab, busy)
    top = output_of("go", "tool", "pprof", "-top", "-seconds=1", daemon.url("/debug/pprof/profile"),
                    env=os.environ | {"PPROF_TMPDIR": str(lab.folder), "no_proxy": "*"})
    assert re.search(r"Duration: \d", top) and re.search(r"(9\d\.\d+|100)% .* spin$", top, re.M)


def test_overlapping_scrapes_get_their_whole_windows_and_leave_the_store_whole(lab):
    """The workload must run within every window, so a slow machine tries again with longer ones."""
    for seconds in 3, 12, 48:
        target = held(lab, workload("chain"), 0.2)
        daemon = Daemon(lab, [f"--pid={target.pid},{held(lab, 'true').pid}"], interval=0.3)
        before, asked = sockets(daemon), time.monotonic()
        lengths = seconds, seconds + 1, seconds + 1
        with ThreadPoolExecutor() as pool:
            scrapes = [pool.submit(daemon.profile, f"{SCRAPE}{length}") for length in lengths]
            wait_until(lambda: sockets(daemon) == before + 3 or scrapes[0].done(),
                       "the scrapes to start")
            daemon.reload(frequency=2999)  # The windows go on in a new pipeline.
            target.finish()
            ran_within_windows = time.monotonic() - asked < seconds
        taken, _, _ = daemon.stop()
        if ran_within_windows:
            break
        shutil.rmtree(daemon.store)
    assert ran_within_windows
    stored = daemon.stored()
    assert stored.samples == taken
    for scrape, length in zip(scrapes, lengths):
        profile = scrape.result()
        working = profile.stacks.labelled(thread="working")
        assert profile.duration >= length
        assert_share(working, lambda stack: has_chain(stack, CHAIN))
        assert working.samples == stored.labelled(thread="working").samples


def test_a_stored_range_is_merged_and_filtered(lab):
    targets = [held(lab, workload(name), 0.3, 5) for name in ("chain", "recursion")]
    daemon = Daemon(lab, [f"--pid={held(lab, 'true').pid}," + ",".join(
        str(target.pid) for target in targets)], interval=0.2)
    assert daemon.get("/profile?until=1h").status == 404
    assert daemon.get("/?until=1h").status == 200
    for target in targets:
        target.finish()
    daemon.wait_for_more("store_writes_total", 2)
    daemon.reload(interval=600)
    stored = daemon.stored()

    def selected(query):
        return daemon.profile(f"/profile?{query}").stacks.tally(lambda stack: tuple(stack.names))

    def expected(stacks):
        assert stacks.samples
        return stacks.tally(lambda stack: tuple(stack.names))

    assert selected("") == selected("since=1h&until=now") == expected(stored)
    assert selected(f"pid={targets[0].pid}") == expected(stored.labelled(pid=targets[0].pid))
    assert selected("thread=work*&focus=^descend$") == expected(
        stored.labelled(thread="working").through("descend"))
    descending = stored.through("descend")
    assert selected("show=^descend$&hide=") == descending.tally(
        lambda stack: ("descend",) * stack.names.count("descend"))
    assert selected("focus=^descend$&hide=^descend$") == descending.tally(
        lambda stack: tuple(name for name in stack.names if name != "descend"))
    assert b'"descend"' not in daemon.get("/?hide=descend").body
    one = max(map(Profile, daemon.files()), key=lambda profile: profile.stacks.samples)
    middle = time.strftime("%FT%T", time.gmtime(one.start + 0.05))
    middle += f".{int((one.start + 0.05) % 1 * 1000):03}Z"
    assert selected(f"since={middle}&until={middle}") == expected(one.stacks)
    typed_zone = middle.replace("Z", "+00:00")
    assert selected(f"since={typed_zone}&until={typed_zone}") == expected(one.stacks)

    page = daemon.get("/?comm=%3Cscript%3Ex&comm=working")
    assert page.headers["Content-Type"] == "text/html; charset=utf-8"
    assert b'"descend"' in page.body and b'"range":{' in page.body
    assert b"<script>x" not in page.body


def test_promtool_accepts_the_metrics(lab, busy):
    daemon = Daemon(lab, busy, interval=0.2)
    daemon.wait_for_more("samples_written_total")
    daemon.wait_for_more("store_bytes")
    architecture = output_of("dpkg", "--print-architecture").strip()
    unpacked = output_of(ROOT / "scripts/foreign-packages", architecture, "prometheus").strip()
    check = subprocess.run([f"{unpacked}/usr/bin/promtool", "check", "metrics"],
                           input=daemon.get("/metrics").body, capture_output=True)
    assert (check.returncode, check.stdout, check.stderr) == (0, b"", b"")
    metrics = daemon.metrics()
    assert metrics["samples_total"] >= metrics["samples_complete_total"] > 0
    assert metrics["cpu_seconds_total"] > 0
    assert 'samples_truncated_total{reason="stack-limit"}' in metrics


def test_resident_memory_is_that_of_every_lasting_process_even_under_hidepid(lab, idle):
    daemon = Daemon(lab, idle, under=in_private_mounts(
        'mount -t proc -o hidepid=invisible proc /proc; exec "$@"'))

    def agrees_with_proc():
        served = daemon.metrics()["resident_memory_bytes"]
        pids = [daemon.process.pid, daemon.child("unspool-server"), daemon.child("unspool-io"),
                broker_of(daemon)]
        sizes = [int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * mmap.PAGESIZE
                 for pid in pids if pid]
        return len(sizes) == 4 and abs(served - sum(sizes)) < min(sizes) / 2

    wait_until(agrees_with_proc, "the metric to agree with /proc")


def test_health_fails_while_capture_stalls_and_slow_clients_are_cut_off(lab, idle):
    """Both limits are five seconds, which pass here by steps of the daemon's clock."""
    steering = Steering(lab)
    daemon = Daemon(lab, idle, under=steering.under)
    silent, dripping = connect(daemon), connect(daemon, "GET /metrics HTTP/1.1\r\nX: ")
    assert daemon.get("/healthz").status == 200
    daemon.process.send_signal(signal.SIGSTOP)
    os.waitid(os.P_PID, daemon.process.pid, os.WSTOPPED)
    for seconds in range(1, 7):
        with contextlib.suppress(OSError):
            dripping.send(b"x")
        steering.set(monotonic=seconds)
    assert daemon.get("/healthz").status == 503
    daemon.process.send_signal(signal.SIGCONT)
    wait_until(lambda: daemon.get("/healthz").status == 200, "health to return")
    assert silent.recv(99).startswith(b"HTTP/1.1 408") and silent.recv(99) == b""
    with pytest.raises(OSError):
        wait_until(lambda: not dripping.send(b"x"), "the connection to be cut")


def test_a_merged_range_still_knows_its_interpreter(lab):
    target = held(lab, "/usr/bin/python3", ROOT / "scripts/shop.py")
    # The daemon needs a target that outlives the script.
    daemon = Daemon(lab, [f"--pid={held(lab, 'true').pid},{target.pid}"], interval=0.5)
    target.finish()
    wait_until(lambda: b'"edit_distance"' in daemon.get("/").body, "a stored Python frame")
    rows = top_rows(report("-", stdin=daemon.get("/profile?focus=edit_distance").body))
    assert "edit_distance" in rows and "_PyEval_EvalFrameDefault" not in rows
    assert b'"showsInterpreter":false' in daemon.get("/").body
    assert b'"showsInterpreter":true' in daemon.get("/?show=Py").body


def test_health_fails_while_writes_fail(lab, idle):
    daemon = Daemon(lab, idle, interval=0.1, under=in_private_mounts(
        'mkdir store; mount -t tmpfs -o size=1M store store; exec "$@"'))
    daemon.wait_for_more("store_writes_total")
    assert daemon.get("/healthz").status == 200
    filler = Path(f"/proc/{daemon.process.pid}/cwd/store/filler")
    with pytest.raises(OSError):
        filler.write_bytes(bytes(2 << 20))
    daemon.wait_for_more("store_write_errors_total")
    answer = daemon.get("/healthz")
    assert answer.status == 503 and b"No space left" in answer.body
    filler.unlink()
    wait_until(lambda: daemon.get("/healthz").status == 200, "health to return")


def test_bad_requests_are_refused_with_a_cure(lab, idle):
    daemon = Daemon(lab, idle)
    paths = [SCRAPE + text for text in ["0", "-1", "", "x", "1.5", "1e2", "601", "9" * 30, "%0a"]]
    paths += [f"/profile?{query}" for query in [
        "since=soon", "since=1h&until=2h", "colour=red", "focus=(", "focus=a&focus=b", "show=(",
        "hide=a&hide=b"]]
    for path in paths:
        answer = daemon.get(path)
        assert answer.status == 400 and re.fullmatch(rb".+; .+\n", answer.body), path
    assert daemon.get("/debug/pprof/heap").status == daemon.get("/../etc/passwd").status == 404
    assert daemon.get("/metrics", "DELETE").status == 405
    assert daemon.get("/metrics", "HEAD")[::2] == (200, b"")
    for request, status in [("GET /metrics HTTP/1.1\r\nContent-Length: 9999999999\r\n\r\n", 413),
                            (f"GET /{'x' * 17000} HTTP/1.1\r\n\r\n", 414),
                            (f"GET / HTTP/1.1\r\nX: {'x' * 17000}\r\n\r\n", 431)]:
        assert connect(daemon, request).recv(12) == b"HTTP/1.1 %d" % status


def test_too_many_clients_get_503_and_those_that_leave_free_their_places(lab, idle):
    daemon = Daemon(lab, idle)
    before = sockets(daemon)
    clients = [connect(daemon, f"GET {SCRAPE}600 HTTP/1.0\r\n\r\n") for _ in range(16)]
    wait_until(lambda: sockets(daemon) == before + 16, "the scrapes to start")
    assert daemon.get(SCRAPE + "600").status == 503

    def crowded():
        clients.extend(connect(daemon) for _ in range(16))
        return daemon.get("/metrics").status == 503

    wait_until(crowded, "the limit on clients")
    assert len(clients) >= 120 and daemon.get("/healthz").status == 200
    for client in clients:
        client.close()
    wait_until(lambda: sockets(daemon) == before, "the scrapes to be dropped")
    wait_until(lambda: daemon.get(SCRAPE + "1").status == 200, "a place")


def test_a_rebound_name_is_refused(lab, idle):
    daemon = Daemon(lab, idle, hosts="proxy.example, other.example")
    for host in ["localhost", "LOCALHOST:80", "127.0.0.1:1", "[::1]", "[::1]:9", "Proxy.example:1"]:
        assert daemon.get("/metrics", Host=host).status == 200, host
    for host in ["evil.example", "localhost.evil.example", "127.0.0.1.evil.example:80", "10.0.0.1",
                 "proxy.example.evil", "0.0.0.0"]:
        assert daemon.get("/profile", Host=host).status == 403, host


def test_token_and_tls_and_their_renewal(lab, idle):
    token, (pem, key) = lab.folder / "token", certificate(lab.folder)
    token.write_bytes(b"\xef\xbb\xbfs3cret\r\n")
    daemon = Daemon(lab, idle, token_file=token, tls_certificate=pem, tls_key=key)
    with pytest.raises(OSError):
        daemon.get("/healthz")
    daemon.tls = ssl.create_default_context(cafile=pem)

    def status(authorization):
        return daemon.get("/metrics", Authorization=authorization).status

    assert daemon.get("/healthz").status == 200
    for path in ["/", "/profile", "/metrics", SCRAPE + "1"]:
        assert daemon.get(path).status == 401
    assert status("Bearer s3cret") == 200
    assert status(f"Basic {base64.b64encode(b'x:s3cret').decode()}") == 200
    assert {status(wrong) for wrong in ["Bearer s3cre", "Bearer s3cret2", "Bearer ", "s3cret",
                                        "Basic eDo=", "Basic !"]} == {401}

    token.write_text("renewed")
    daemon.reload("the old settings stay", tls_key=certificate(lab.folder)[1])
    assert "cannot serve TLS" in daemon.log and status("Bearer s3cret") == 200
    daemon.reload(tls_key=key)
    assert (status("Bearer s3cret"), status("Bearer renewed")) == (401, 200)
    assert "s3cret" not in daemon.log


@pytest.mark.parametrize("owner, accounts, expected", [
    ((0, 0), "", (65534, 65534)), ((0, 0), "unspool:x:901:902::/:\n", (901, 902)),
    ((12345, 12346), "", (12345, 12346)), ((12345, 0), "", (12345, 65534))],
    ids=["by hand", "with the package", "another's store", "in root's group"])
def test_the_server_is_never_root_and_has_no_stack_bytes(lab, idle, owner, accounts, expected):
    (lab.folder / "store").mkdir(0o700)
    os.chown(lab.folder / "store", *owner)
    (lab.folder / "passwd").write_text(accounts)
    daemon = Daemon(lab, idle, interval=0.1,
                    under=in_private_mounts('mount --bind passwd /etc/passwd; exec "$@"'))
    server = daemon.child("unspool-server")
    user, group = expected
    for thread in Path(f"/proc/{server}/task").iterdir():
        status = (thread / "status").read_text()
        assert re.search(rf"Uid:(\t{user}){{4}}\nGid:(\t{group}){{4}}\n", status)
        assert re.search(r"Groups:\s*\n", status) and re.search(r"CapPrm:\s0+\n", status)
    assert "anon_inode" not in Path(f"/proc/{server}/maps").read_text()
    for root in daemon.process.pid, broker_of(daemon):
        assert not re.search("microhttpd|curl", Path(f"/proc/{root}/maps").read_text())
    wait_until(daemon.files, "a profile")
    assert not any("left out" in line for line in daemon.profile("/profile").comments)
    assert (daemon.store.stat().st_uid, daemon.store.stat().st_gid) == owner


@pytest.mark.parametrize("killed", ["server", "broker"])
def test_the_server_and_its_broker_are_replaced_if_either_dies(lab, idle, killed):
    daemon = Daemon(lab, idle, interval=0.1)
    old = {"server": daemon.child("unspool-server"), "broker": broker_of(daemon)}
    os.kill(old[killed], signal.SIGKILL)
    daemon.wait_for_log("the server has died")
    daemon.wait_for_more("store_writes_total")
    assert daemon.get("/profile").status == 200
    wait_until(lambda: not any(proc_text(pid, "cmdline") for pid in old.values()), "both to end")


def test_no_figure_falls_after_a_start_or_a_new_server(lab, idle):
    daemon = Daemon(lab, idle)
    metrics = daemon.metrics()
    assert metrics["store_last_write_timestamp_seconds"] == metrics["start_time_seconds"] > 0
    for number in range(3):
        for _ in range(60):
            spent = daemon.metrics()["cpu_seconds_total"]
        daemon.reload(hosts=f"name{number}")
        assert daemon.metrics()["cpu_seconds_total"] >= spent
