"""Push over OTLP, against the stand-in in harness/otlp.py. See also test_otel_collector.py."""

import base64
import email.utils
import gzip
import os
import shutil
import socket
import time

import pytest

from harness.build import workload
from harness.checks import CHAIN, assert_share
from harness.daemon import Daemon, held
from harness.otlp import OFFICIAL, OWN, ROUTE, Answer, Receiver, assert_same_totals, schema_of
from harness.pyroscope import CPU
from harness.recording import wait_until
from harness.reporting import Builder
from harness.stores import IN_POD, plant, plant_built
from harness.waits import TYPES as WALL_TYPES

MILLISECOND = 10**6
DEFERRED = 'push_requests_total{outcome="deferred"}'
# These tests are quick enough for CI, which has only unspool's own schema.
with_both_schemas = pytest.mark.parametrize("source", [OWN, OFFICIAL])
with_official_schema = pytest.mark.parametrize("source", [OFFICIAL])


@pytest.fixture
def receiver(source):
    server = Receiver(source)
    yield server
    server.close()


def pushing(lab, target, receiver, **settings):
    return Daemon(lab, target, "--push-format=otlp", **{"push": receiver.url} | settings)


def dropped(daemon):
    metrics = daemon.metrics()
    return {reason: count for reason in ("refused", "expired", "partial")
            if (count := metrics[f'push_dropped_samples_total{{reason="{reason}"}}'])}


def wait_until_handled(daemon, samples):
    """Every sample must end up as either sent or dropped."""
    def handled():
        return daemon.metrics()["push_samples_total"] + sum(dropped(daemon).values())

    wait_until(lambda: handled() >= samples, "the push")
    assert handled() == samples
    return daemon


def large_stacks(count):
    """Each takes about 700 bytes. The units alternate, so that grouping changes their order."""
    return [({"comm": "a", "unit": f"u{n % 3}.service"}, [f"{n}{'x' * 700}"]) for n in range(count)]


def leaves(stacks):
    return sorted(stack.names[-1] for stack in stacks for _ in range(stack.count))


@with_official_schema
def test_the_schema_is_a_part_of_the_official_one(source):
    def compare(own, official):
        for field in own.fields:
            other = official.fields_by_name[field.name]
            assert (field.number, field.type, field.label) == (
                other.number, other.type, other.label), field.full_name
            if field.message_type:
                compare(field.message_type, other.message_type)

    for name, own in vars(schema_of(OWN)).items():
        compare(own.DESCRIPTOR, getattr(schema_of(source), name).DESCRIPTOR)


@with_both_schemas
@pytest.mark.parametrize("wall", ["no", "yes"])
def test_every_stored_sample_arrives_once_with_its_frames_and_time(lab, receiver, wall):
    program = shutil.copy(workload("chain"), lab.folder / os.fsdecode(b"odd\xff,}name"))
    target = held(lab, program, 0.3)
    daemon = pushing(lab, target, receiver, interval=0.2, wall=wall, frequency=499)
    target.finish()
    daemon.finish()
    stored = daemon.stored()
    wait_until(lambda: sum(sum(stack.values[1:]) for stack in receiver.stacks)
               >= sum(sum(stack.values[1:3]) for stack in stored), "the last interval")
    assert_same_totals(receiver.stacks, stored)
    working = receiver.stacks.labelled(**{"thread.name": "working"})
    assert_share(working, lambda stack: stack.user_names == CHAIN)
    assert all(stack.times for stack in receiver.stacks)
    own = [frame for stack in working for frame in stack.frames if frame.name == "main"]
    assert own and all(frame.type == "native" and len(frame.mapping.build_id) == 40
                       for frame in own)


@with_official_schema
def test_cpu_time_stays_exact_across_a_change_of_frequency(lab, receiver, busy):
    """A receiver multiplies the count by the period."""
    daemon = pushing(lab, busy, receiver, interval="30m", frequency=997)
    daemon.wait_for_more("samples_total", 20)
    daemon.reload(frequency=199)
    wait_until(lambda: receiver.exports, "the first interval")
    daemon.wait_for_more("samples_total", 20)
    daemon.stop()
    assert_same_totals(receiver.stacks, daemon.stored())
    assert len({profile.period for export in receiver.exports
                for _, profile in export.profiles}) == 2


@with_official_schema
def test_a_stack_with_more_times_than_a_request_takes_keeps_its_total(lab, receiver, idle):
    plant_built(lab, Builder(start=int(time.time()) - 100)
                .add(["hot"], 200_000, at=[n // 4 for n in range(200_000)], comm="a")
                .add(["cold"], 2, at=[1, 2], comm="a"))
    wait_until_handled(pushing(lab, idle, receiver), 200_002)
    assert receiver.stacks.tally(lambda stack: stack.names[0]) == {"hot": 200_000, "cold": 2}
    assert not receiver.stacks.through("hot")[0].times
    assert len(receiver.stacks.through("cold")[0].times) == 2


@with_both_schemas
def test_times_and_waits_are_those_of_the_store(lab, receiver, idle):
    start, task = int(time.time()) - 60, {"comm": "web", "thread": "worker", "pid": 5, "tid": 6}
    plant_built(lab, Builder(types=WALL_TYPES, start=start, seconds=2)
                .add(["run"], [3, 3 * 10**7, 0, 3 * 10**7], at=[0, 7, 1999], state="running",
                     **task)
                .add(["wait", "sys_futex"], [2, 0, 10**9, 10**9], at=[(50, 750), (900, 250)],
                     state="sleeping", idle="yes", **task))
    wait_until_handled(pushing(lab, idle, receiver), 5)
    running, waiting = receiver.stacks
    assert [[(at - start * 10**9) / MILLISECOND for at in stack.times]
            for stack in (running, waiting)] == [[0, 7, 1999], [50, 900]]
    assert running.values == [3, 3 * 10**7, 0]
    assert waiting.amounts == [750 * MILLISECOND, 250 * MILLISECOND]
    assert dict(waiting.labels.items() - waiting.resource.items()) == {
        "process.executable.name": "web", "thread.name": "worker", "state": "sleeping",
        "idle": "yes"}
    assert [frame.type for frame in waiting.frames] == ["native", "kernel"]


@with_both_schemas
@pytest.mark.parametrize("settings, services", [
    ({}, ["cart", "nginx", "unknown_service"]), ({"push_service": "one"}, ["one"] * 3)])
def test_resources_follow_the_conventions(lab, receiver, idle, settings, services):
    plant(lab, [(IN_POD, ["f"]), ({"comm": "nginx", "unit": "nginx.service"}, ["g"]),
                ("sh", ["h"])])
    wait_until_handled(pushing(lab, idle, receiver, push=receiver.url + ROUTE + "/",
                               push_labels="deployment.environment.name=é", **settings), 3)
    pod, unit, other = (receiver.stacks.through(name)[0].resource for name in "fgh")
    assert [resource.pop("service.name") for resource in (pod, unit, other)] == services
    assert other == {"host.name": socket.gethostname(), "deployment.environment.name": "é"}
    assert unit == other | {"systemd.unit.name": "nginx.service"}
    assert pod == other | ({} if settings else {"service.namespace": "shop"}) | {
        "container.id": IN_POD["container_id"], "k8s.container.name": "app",
        "k8s.pod.name": IN_POD["pod"], "k8s.namespace.name": "shop",
        "systemd.unit.name": IN_POD["unit"]}


@with_official_schema
def test_the_label_hostname_names_the_host(lab, receiver, idle):
    plant(lab, [("sh", ["h"])])
    wait_until_handled(pushing(lab, idle, receiver, push_labels="hostname=node-1"), 1)
    assert receiver.stacks[0].resource == {"host.name": "node-1", "service.name": "unknown_service"}


@with_official_schema
def test_many_units_take_few_requests_and_a_limited_number_of_series(lab, receiver, idle):
    plant(lab, [({"comm": "a", "unit": f"u{n % 120}.service"}, ["f"]) for n in range(240)])
    wait_until_handled(pushing(lab, idle, receiver), 240)
    assert receiver.stacks.samples == 240 and len(receiver.exports) <= 12
    assert max(len(export.profiles) for export in receiver.exports) <= 16
    assert 50 < len({frozenset(stack.labels.items()) for stack in receiver.stacks}) <= 100


@with_official_schema
def test_a_profile_beyond_the_limits_is_split_with_a_date_for_each_part(lab, receiver, idle):
    stacks = [("deep", ["leaf", *["descend"] * 3000, "root"]), *large_stacks(2700),
              *(("a", [f"f{n % 150}", f"g{n // 150}"]) for n in range(20_000))]
    plant(lab, stacks)
    wait_until_handled(pushing(lab, idle, receiver), len(stacks))
    assert leaves(receiver.stacks) == sorted(names[0] for _, names in stacks)
    assert receiver.stacks.through("leaf")[0].names == [
        "[truncated: push-depth]", *["descend"] * 998, "leaf"]
    dates = {export.profiles[0][1].time_unix_nano // MILLISECOND for export in receiver.exports}
    assert len(dates) == len(receiver.exports) > 2
    assert max(len(export.stacks) for export in receiver.exports) <= 16_000
    assert max(len(gzip.decompress(arrival.body)) for arrival in receiver.arrivals) < 2 << 20


@with_both_schemas
def test_requests_shrink_to_what_the_receiver_takes(lab, receiver, idle):
    stacks, receiver.max_size = large_stacks(200), 50_000
    plant(lab, stacks)
    daemon = wait_until_handled(pushing(lab, idle, receiver), len(stacks))
    assert leaves(receiver.stacks) == sorted(names[0] for _, names in stacks)
    assert daemon.log.count("too large: HTTP 413 over the limit") == 1


@with_official_schema
def test_a_receiver_that_finds_everything_too_large_ends_in_a_count(lab, receiver, idle):
    receiver.max_size = 0
    plant(lab, large_stacks(100))
    daemon = wait_until_handled(pushing(lab, idle, receiver), 100)
    assert dropped(daemon) == {"refused": 100} and len(receiver.arrivals) < 20


@with_both_schemas
def test_final_answers_are_counted_and_logged_and_not_repeated(lab, receiver, idle):
    receiver.script = [receiver.failure(400, "bad\x1b[2J\nindex"), receiver.failure(401, "who?"),
                       Answer(500, b"plain words", {"Content-Type": "text/plain"}),
                       receiver.partial_success(1, "quota is used up"),
                       *[receiver.partial_success(0, "old schema")] * 2,
                       Answer(200, b"\xff" * 100_000), Answer(200, b"", {"Content-Length": 9})]
    for age in range(8):
        plant(lab, [("a", ["f"])] * 2**age, 60 - 2 * age)
    daemon = wait_until_handled(pushing(lab, idle, receiver), 255)
    assert dropped(daemon) == {"refused": 7, "partial": 8} and len(receiver.arrivals) == 8
    for words in ["HTTP 400 bad", "HTTP 401 who?", "check the credentials", "HTTP 500 plain words",
                  "quota is used up", "old schema"]:
        assert daemon.log.count(words) == 1, daemon.log
    assert "\x1b" not in daemon.log and "\nindex" not in daemon.log


@with_official_schema
@pytest.mark.parametrize("answer", [
    *map(Answer, [429, 502, 503, 504]), Answer(None),
    Answer(200, b"<p>Log in", {"Content-Type": "text/html"}, takes=False),
    Answer(500, b"failed to make a GRPC request: rpc error: code = Unavailable",
           {"Content-Type": "text/plain"})], ids=lambda answer: str(answer.status))
def test_a_passing_failure_is_followed_by_the_same_request(lab, receiver, idle, answer):
    plant(lab, [("a", ["f"])])
    receiver.script = [answer]
    daemon = wait_until_handled(pushing(lab, idle, receiver), 1)
    first, second = receiver.arrivals
    assert first.body == second.body and receiver.stacks.samples == 1 and not dropped(daemon)


@with_official_schema
@pytest.mark.parametrize("is_date", [False, True])
def test_retry_after_is_obeyed(lab, receiver, idle, is_date):
    plant(lab, [("a", ["f"])])
    receiver.awake.clear()
    daemon = pushing(lab, idle, receiver, interval=0.1)
    wait_until(lambda: receiver.arrivals, "a request")
    due = int(time.time()) + 3
    receiver.script = [receiver.failure(
        503, "busy", Retry_After=email.utils.formatdate(due, usegmt=True) if is_date else 3)]
    receiver.awake.set()
    wait_until_handled(daemon, 1)
    assert receiver.arrivals[1].time >= due and "HTTP 503 busy" in daemon.log


@with_official_schema
def test_a_request_whose_answer_was_lost_is_repeated_exactly_after_a_restart(lab, receiver, idle):
    stacks = large_stacks(2700)
    plant(lab, stacks)
    receiver.script, receiver.outage = [Answer(), Answer(None, takes=True)], Answer(503)
    daemon = pushing(lab, idle, receiver)
    daemon.wait_for_log("cannot push")
    daemon.stop()
    receiver.outage = None
    rest = len(stacks) - receiver.exports[0].stacks.samples
    wait_until_handled(pushing(lab, idle, receiver), rest)
    assert receiver.exports.pop(1).profiles == receiver.exports[1].profiles
    assert leaves(receiver.stacks) == sorted(names[0] for _, names in stacks)
    ids = [profile.profile_id for export in receiver.exports for _, profile in export.profiles]
    assert len(set(ids)) == len(ids)


@with_official_schema
def test_a_change_of_format_inside_a_profile_loses_and_repeats_nothing(lab, receiver, pyroscope,
                                                                       idle):
    stacks = large_stacks(4000)
    plant(lab, stacks)
    pyroscope.script, pyroscope.outage = [200], 503
    daemon = Daemon(lab, idle, push=pyroscope.url)
    daemon.wait_for_log("cannot push")
    daemon.reload(push=receiver.url, push_format="otlp")
    wait_until_handled(daemon, len(stacks))
    assert pyroscope.query(CPU) and receiver.stacks
    assert leaves(pyroscope.stacks + receiver.stacks) == sorted(names[0] for _, names in stacks)


@with_official_schema
def test_an_expired_profile_counts_its_samples(lab, receiver, idle):
    plant(lab, [("a", ["f"])] * 3, 7200)
    plant(lab, [("a", ["g"])])
    assert dropped(wait_until_handled(pushing(lab, idle, receiver), 4)) == {"expired": 3}


@with_official_schema
def test_a_receiver_that_never_answers_stalls_nothing(lab, receiver, busy):
    receiver.awake.clear()
    daemon = pushing(lab, busy, receiver, interval=0.1, frequency=999)
    wait_until(lambda: receiver.arrivals, "a request")
    daemon.wait_for_more("store_writes_total", 3)
    taken, written, _ = daemon.stop()
    assert taken == written and len(receiver.arrivals) == 1


@with_both_schemas
@pytest.mark.parametrize("way", ["password", "token", "headers", "url"])
def test_credentials_reach_neither_the_log_nor_a_redirect(lab, receiver, source, idle, way):
    secret, file = "hunter2-0123456789abcdef", lab.folder / "secret"
    file.write_text(f"# A comment\r\n Api-Key :{secret}\r\n" if way == "headers" else secret)
    basic = base64.b64encode(f"me:{secret}".encode()).decode()
    settings, header = {
        "password": ({"push_user": "me", "push_password_file": file},
                     ("Authorization", f"Basic {basic}")),
        "token": ({"push_token_file": file}, ("Authorization", f"Bearer {secret}")),
        "headers": ({"push_headers_file": file}, ("Api-Key", secret)),
        "url": ({"push": f"{receiver.url}/{secret}"}, ("Authorization", None))}[way]
    receiver.route = f"/{secret}{ROUTE}" if way == "url" else ROUTE
    elsewhere = Receiver(source)
    receiver.script = [receiver.failure(401, f'key="{secret}" or {secret[:9]}... is wrong'
                                        + f" in {basic}" * (way == "password"))]
    receiver.outage = Answer(307, headers={"Location": f"{elsewhere.url}/{secret}"})
    for age in 60, 50:
        plant(lab, [("a", ["f"])], age)
    daemon = pushing(lab, idle, receiver, **settings)
    daemon.wait_for_log("redirects are not followed")
    elsewhere.close()
    assert receiver.arrivals[0].headers[header[0]] == header[1] and not elsewhere.arrivals
    assert "[hidden] is wrong" in daemon.log and daemon.metrics()[DEFERRED]
    assert "hunter2" not in daemon.log and basic[:12] not in daemon.log


@pytest.mark.parametrize("line, words", [
    ("hunter2", "is not a header"), ("Api Key: hunter2", "is not a header"),
    ("Api-Key: hunter2\rHost: other", "is not a header"), ("content-type: hunter2", "sets itself")])
def test_a_wrong_header_is_named_by_its_line_alone(lab, idle, line, words):
    (lab.folder / "headers").write_text(f"Good: yes\n{line}\n")
    daemon = Daemon(lab, idle, "--check", push_headers_file=lab.folder / "headers", wait=False)
    assert daemon.process.wait() == 125
    assert "headers:2 " in daemon.log and words in daemon.log and "hunter2" not in daemon.log
