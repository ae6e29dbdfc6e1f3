"""Push, against the mock in harness/pyroscope.py. test_real_pyroscope.py has a real server."""

import base64
import os
import shutil
import signal
import socket
from pathlib import Path

import pytest

from harness.build import workload
from harness.checks import CHAIN, assert_share, has_chain
from harness.daemon import Daemon, certificate, held
from harness.profile import Profile
from harness.pyroscope import CPU, INVALID, STORAGE_DOWN, TOO_FAST, Blameless, Pyroscope
from harness.recording import wait_until
from harness.stores import IN_POD, plant
from harness.waits import deadlocked, seconds

DEFERRED, REFUSED = (f'push_requests_total{{outcome="{word}"}}' for word in ("deferred", "refused"))


@pytest.fixture
def server(pyroscope):
    return pyroscope


def wait_for_pushed(daemon, samples):
    wait_until(lambda: daemon.metrics()["push_samples_total"] >= samples, "the push")
    return daemon.metrics()


def wait_until_all_pushed(daemon):
    def is_done():
        metrics = daemon.metrics()
        return metrics["push_backlog_profiles"] == 0 and any(
            count for name, count in metrics.items() if name.startswith("push_requests_total"))

    wait_until(is_done, "the backlog to be sent")


def test_every_stored_sample_arrives_once_with_its_labels(lab, server):
    program = shutil.copy(workload("chain"), lab.folder / os.fsdecode(b"odd\xff,}name"))
    target = held(lab, program, 0.5)
    daemon = Daemon(lab, target, "--push", server.url + "/", interval=0.2, push_tenant="team-a",
                    push_service="web/front", push_labels=" env = prod & test , zone=é")
    target.finish()
    daemon.finish()
    wait_until(lambda: server.stacks.samples == daemon.stored().samples, "the last interval")
    assert_share(server.stacks.labelled(comm="working"), lambda stack: stack.user_names == CHAIN)
    for push in server.pushes:
        assert (push.service, push.headers["X-Scope-OrgID"]) == ("web/front", "team-a")
        assert push.labels == {"hostname": socket.gethostname(), "env": "prod & test", "zone": "é"}
    assert {key for stack in server.stacks for key in stack.labels} <= set(IN_POD)


@pytest.mark.parametrize("limit", [100, 1])
def test_waiting_time_arrives_with_its_state_and_apart_from_idle_time(lab, server, limit):
    daemon = Daemon(lab, deadlocked(lab, 8), "--push", server.url, wall="yes", interval=0.2,
                    push_max_series=limit)
    daemon.wait_for_more("push_samples_total", 1)
    daemon.stop()
    waited = pytest.approx(seconds(daemon.stored()), rel=1e-9)
    wait_until(lambda: seconds(server.stacks) == waited, "the last interval")
    idle, stored = server.stacks.labelled(idle="yes"), daemon.stored().labelled(idle="yes")
    assert idle and seconds(idle) == pytest.approx(seconds(stored), rel=1e-9)
    assert server.stacks.through("lock_both") and not idle.through("lock_both")
    assert server.stacks.labelled(state="sleeping") == server.stacks


@pytest.mark.parametrize("settings, services, namespace", [
    ({}, ["unspool"] * 3, "shop"),
    ({"push_labels": "namespace=all"}, ["unspool"] * 3, "all"),
    ({"push_service": "*"}, ["cart", "nginx", "unspool"], "shop"),
    ({"push_service": "*", "push_labels": "service_name=one"}, ["one"] * 3, "shop")])
def test_containers_keep_their_labels_and_can_name_the_service(lab, server, idle, settings,
                                                               services, namespace):
    plant(lab, [(IN_POD, ["f"]), ({"comm": "nginx", "unit": "nginx.service"}, ["g"]),
                ("sh", ["h"])])
    wait_until_all_pushed(Daemon(lab, idle, push=server.url, **settings))
    assert [server.query(CPU, service_name=service)[name,] for service, name
            in zip(services, "fgh")] == [10**7] * 3
    assert server.stacks[0].labels.items() >= (IN_POD | {"namespace": namespace}).items()


def test_a_busy_program_gets_a_series_among_many_that_hardly_run(lab, server, idle):
    """The first comes last in its profile, and the second starts when the series are taken."""
    quiet = [(f"kworker/{n}:1", ["f"]) for n in range(300)]
    plant(lab, [*quiet, *[("first", ["f"])] * 2], 60)
    plant(lab, [*quiet, *[("second", ["f"])] * 10], 30)
    plant(lab, [({"comm": "parked", "idle": "yes"}, ["f"])], 20)
    wait_until_all_pushed(Daemon(lab, idle, push=server.url))
    assert [server.stacks.labelled(comm=comm).samples for comm in ("first", "second", "parked")
            ] == [2, 10, 0]


def test_many_labels_do_not_make_a_request_too_large(lab, server, idle):
    plant(lab, [(IN_POD | {"state": "running"}, [f"f{n % 150}", f"g{n // 150}"])
                for n in range(16_000)])
    wait_until_all_pushed(Daemon(lab, idle, push=server.url, push_service="*"))
    assert server.stacks.samples == 16_000 and len(server.pushes) == 2


def test_a_profile_beyond_every_limit_is_made_to_fit(lab, server, idle):
    deep = ["leaf", *["descend"] * 3000, "root"]
    stacks = [("deep", deep), ("long", [f"{n}{'€' * 3000}" for n in range(1000)]),
              *((f"job{n % 6000}", [f"f{n % 150}", f"g{n // 150}"]) for n in range(20_000))]
    plant(lab, stacks)
    daemon = Daemon(lab, idle, push=server.url)
    wait_until(lambda: daemon.metrics()[REFUSED] or daemon.metrics()["push_samples_total"]
               == len(stacks), "the push")
    assert daemon.metrics()[REFUSED] == 0, daemon.log
    assert daemon.metrics()[DEFERRED] == 0  # The parts came no faster than the server allows.
    assert server.stacks.samples == len(stacks) and len(server.pushes) > 1
    assert len(server.series) == 75 and server.stacks.labelled(comm="other")
    assert server.stacks.through("leaf")[0].names == [
        "[truncated: push-depth]", *["descend"] * 998, "leaf"]


def test_an_outage_and_a_restart_lose_and_repeat_nothing(lab, server, busy):
    plant(lab, [("a", [f"f{n % 150}", f"g{n // 150}"]) for n in range(20_000)])
    server.script, server.outage = [200], 503  # It fails in the middle of a profile.
    daemon = Daemon(lab, busy, push=server.url, interval=0.2, frequency=199)
    daemon.wait_for_log("cannot push")
    wait_until(lambda: daemon.metrics()["push_backlog_profiles"] > 2, "a backlog")
    daemon.process.kill()
    successor = Pyroscope(lab.folder)
    successor.script = [429, 500]
    daemon = Daemon(lab, busy, push=successor.url, interval=0.2, frequency=199)
    daemon.wait_for_log("answers again")
    busy.send_signal(signal.SIGSTOP)
    daemon.wait_for_more("store_writes_total", 3)
    due = daemon.stored().samples - server.stacks.samples
    wait_for_pushed(daemon, due)
    successor.close()
    assert server.stacks and successor.stacks.samples == due
    assert daemon.metrics()[DEFERRED] == 2 and daemon.log.count("cannot push") == 1


def test_the_parts_of_a_profile_all_count_and_a_repeated_request_does_not(lab, server, idle):
    """Every part has samples of the same series."""
    stacks = [("a", [f"{n}{'x' * 700}"]) for n in range(2700)]
    plant(lab, stacks)
    accept = server.accept

    def accept_but_fail_once(*arguments):
        accept(*arguments)
        if len(server.pushes) == 2:
            server.outage = 503
            raise Blameless(*STORAGE_DOWN)

    server.accept = accept_but_fail_once
    daemon = Daemon(lab, idle, push=server.url)
    daemon.wait_for_log("cannot push")
    daemon.stop()
    server.outage = None
    wait_until_all_pushed(Daemon(lab, idle, push=server.url))
    assert server.received.samples > server.stacks.samples == len(stacks)
    assert len(server.pushes) > 3


@pytest.mark.parametrize("answer", [STORAGE_DOWN, TOO_FAST], ids=["storage down", "rate limit"])
def test_a_passing_422_is_tried_again(lab, server, idle, answer):
    plant(lab, [("a", ["f"])])
    server.script = [answer]
    daemon = Daemon(lab, idle, push=server.url)
    wait_until_all_pushed(daemon)
    assert server.stacks.samples == 1 and daemon.metrics()[REFUSED] == 0


def test_a_backlog_is_paced(lab, server, idle):
    for age in range(60, 80, 5):
        plant(lab, [("a", [f"{n}{'x' * 700}"]) for n in range(1000)], age)
    daemon = Daemon(lab, idle, push=server.url)
    wait_until_all_pushed(daemon)
    assert server.stacks.samples == 4000 and daemon.metrics()[DEFERRED] == 0
    # Three requests of over 700 KB precede the last. A busy host only makes this longer.
    assert server.arrivals[-1] - server.arrivals[0] > 3 * 700_000 / 2**20


def test_a_profile_expires_by_its_start(lab, server, idle):
    plant(lab, [("a", ["long"])], 3700, length=1800)
    plant(lab, [("a", ["recent"])], 2)
    daemon = Daemon(lab, idle, push=server.url)
    metrics = wait_for_pushed(daemon, 1)
    assert len(server.arrivals) == 1
    assert metrics['push_dropped_profiles_total{reason="expired"}'] == 1


def test_a_position_of_two_numbers_resumes_inside_a_profile(lab, server, idle):
    """Version 0.1.0 writes "END RECORDS", and gives every part the profile's own date."""
    files = [plant(lab, [("a", [f"{name}{n}"]) for n in range(5)], age)
             for name, age in [("done", 90), ("half", 60), ("new", 30)]]
    half = Profile(files[1])
    (lab.folder / "store/.push-position").write_text(f"{round(half.start + 1) * 1000} 3\n")
    wait_until_all_pushed(Daemon(lab, idle, push=server.url))
    assert [stack.names[0] for stack in server.received] == [
        "half3", "half4", *(f"new{n}" for n in range(5))]
    assert server.pushes[0].millisecond > half.start * 1000


def test_a_store_that_was_never_pushed_is_not_sent_afterwards(lab, server, busy):
    plant(lab, [("a", ["earlier"])])
    (lab.folder / "store/.push-position").unlink()
    daemon = Daemon(lab, busy, push=server.url, interval=0.1, frequency=199)
    wait_for_pushed(daemon, 1)
    assert not server.received.through("earlier")


def test_retry_after_is_obeyed(lab, server, idle):
    plant(lab, [("a", ["f"])])
    server.script = [429]
    wait_for_pushed(Daemon(lab, idle, push=server.url + "/ingest", interval=0.1), 1)
    assert server.arrivals[1] - server.arrivals[0] >= 2


def test_what_can_never_succeed_is_counted_and_passed_over(lab, server, idle):
    for age, name in [(7200, "expired"), (60, "400"), (50, "413"), (40, "422"), (20, "good")]:
        plant(lab, [("a", [name])], age)
    plant(lab, [], 30).write_bytes(b"damaged")
    server.script = [400, 413, (422, INVALID + "exceeds the size limit")]
    daemon = Daemon(lab, idle, push=server.url)
    metrics = wait_for_pushed(daemon, 1)
    assert [stack.names for stack in server.stacks] == [["good"]] and len(server.arrivals) == 4
    assert [metrics[f'push_dropped_profiles_total{{reason="{reason}"}}']
            for reason in ("expired", "refused", "unreadable")] == [1, 3, 1]
    assert "HTTP 422" in daemon.log and "exceeds the size limit" in daemon.log


def test_a_server_that_never_answers_stalls_nothing(lab, server, busy):
    server.awake.clear()
    daemon = Daemon(lab, busy, push=server.url, interval=0.1, frequency=999)
    wait_until(lambda: server.arrivals, "a request")
    daemon.wait_for_more("store_writes_total", 3)
    taken, written, _ = daemon.stop()
    assert taken == written
    assert_share(daemon.stored().labelled(thread="working"), lambda stack: has_chain(stack, CHAIN))


@pytest.mark.parametrize("scheme", ["Basic", "Bearer"])
def test_credentials_are_sent_and_never_shown(lab, server, idle, scheme):
    secret = lab.folder / "secret"
    secret.write_text("wrong-hunter2\n")
    basic = scheme == "Basic"
    server.authorization = f"{scheme} " + (base64.b64encode(b"me:p:ss w").decode() if basic
                                           else "p:ss w")
    plant(lab, [("a", ["f"])])
    way = dict(push_user="me", push_password_file=secret) if basic else dict(push_token_file=secret)
    daemon = Daemon(lab, idle, push=server.url, **way)
    daemon.wait_for_log("HTTP 401")
    shown = daemon.log + Path(f"/proc/{daemon.child('unspool-server')}/cmdline").read_text()
    assert "hunter2" not in shown and scheme not in shown
    secret.write_text("p:ss w\r\n")
    daemon.reload()
    wait_for_pushed(daemon, 1)


def test_tls_is_verified(lab, idle):
    right, other_name = certificate(lab.folder), certificate(lab.folder, "elsewhere")
    servers = [Pyroscope(lab.folder, pair) for pair in (right, other_name)]
    plant(lab, [("a", ["f"])])
    daemon = Daemon(lab, idle, push=servers[0].url)
    daemon.wait_for_log("cannot push")
    daemon.reload(push=servers[1].url, push_ca_file=other_name[0])
    daemon.wait_for_log("cannot push", 2)
    assert not servers[0].arrivals and not servers[1].arrivals
    daemon.reload(push=servers[0].url, push_ca_file=right[0])
    wait_for_pushed(daemon, 1)
    for server in servers:
        server.close()
