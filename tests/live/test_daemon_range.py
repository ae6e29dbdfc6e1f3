"""/profile and / on stores that the tests write: what is missing, times, and long queries."""

import os
import re
import select
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from harness.daemon import Daemon
from harness.recording import TIMEOUT, wait_until
from harness.reporting import Builder, store_name

WEEK = 7 * 24 * 60


@pytest.fixture
def store(lab):
    (lab.folder / "store").mkdir()
    return lab.folder / "store"


def minutes_ago(minutes, now):
    return (int(now) // 60 - minutes) * 60


def save(store, start, samples, *comments):
    profile = Builder(start=start).add(["main", "work"], samples, pid=1)
    profile.message.comment.extend(map(profile.string, comments))
    return profile.save(store / store_name(start))


def serving(lab, idle, **options):
    return Daemon(lab, idle, interval="1h", max_age="30d", max_size="100G", **options)


def test_losses_are_summed_and_stated(lab, idle, store):
    now = time.time()
    save(store, minutes_ago(9, now), 50, "samples: 100 taken, 50 written, 50 lost (ring-full)",
         "before this profile: 1000 samples lost (not written)")
    save(store, minutes_ago(8, now), 76, "samples: 100 taken, 76 written, 24 lost (ring-full)")
    daemon = serving(lab, idle)
    query = f"?since={minutes_ago(9, now)}"
    assert ("samples: 200 taken, 126 written, 74 lost (ring-full)"
            in daemon.profile(f"/profile{query}").comments)
    assert b"37.0% of the samples were lost" in daemon.get(f"/{query}").body
    assert b"(1074 of 1200)" in daemon.get("/?since=1h").body


@pytest.mark.parametrize("size", [40, 0])
def test_a_damaged_file_is_left_out_and_named(lab, idle, store, size):
    now = time.time()
    save(store, minutes_ago(9, now), 7)
    damaged = save(store, minutes_ago(8, now), 100)
    damaged.write_bytes(damaged.read_bytes()[:size])
    daemon = serving(lab, idle)
    profile = daemon.profile("/profile")
    assert profile.stacks.samples == 7 and any(damaged.name in line for line in profile.comments)
    assert f"Left out {damaged.name}".encode() in daemon.get("/").body
    alone = daemon.get(f"/profile?since={minutes_ago(8, now)}&until={minutes_ago(7, now)}")
    assert alone.status == 500 and damaged.name.encode() in alone.body


def test_a_range_of_times_of_day_may_end_in_the_future(lab, idle, store):
    now = time.time()
    for minutes, samples in (5, 100), (2, 7):
        save(store, minutes_ago(minutes, now), samples)
    daemon = serving(lab, idle, under=["env", "TZ=UTC"])
    since, until = (time.strftime("%H:%M", time.gmtime(minutes_ago(minutes, now)))
                    for minutes in (2, -10))
    assert daemon.profile(f"/profile?since={since}&until={until}").stacks.samples == 7
    assert daemon.profile("/profile?since=1+hour+ago").stacks.samples == 107


def deep_profile(start, pids):
    """A small file that takes long to merge."""
    profile = Builder(start=start).add([f"f{depth % 100}" for depth in range(1000)], 1, pid=pids[0])
    for pid in pids[1:]:
        profile.message.sample.append(profile.message.sample[0])
        profile.message.sample[-1].label[0].num = pid
    return profile


def server_statistic(daemon, file, pattern):
    text = Path(f"/proc/{daemon.child('unspool-server')}/{file}").read_text()
    return int(re.search(pattern, text)[1])


def test_a_query_of_a_week_does_not_hold_up_another(lab, idle, store):
    now = time.time()
    model = deep_profile(minutes_ago(WEEK, now), range(1, 2000)).save(lab.folder / "model")
    for minutes in range(20, WEEK):
        os.link(model, store / store_name(minutes_ago(minutes, now)))
    save(store, minutes_ago(2, now), 7)
    daemon = serving(lab, idle)
    with socket.create_connection(("127.0.0.1", daemon.port), TIMEOUT) as week:
        week.sendall(b"GET /profile?since=7d HTTP/1.0\r\n\r\n")
        wait_until(lambda: server_statistic(daemon, "io", r"rchar: (\d+)")
                   > 20 * model.stat().st_size, "the merge to be under way")
        assert daemon.profile("/profile").stacks.samples == 7
        assert not select.select([week], [], [], 0)[0]


def test_ranges_with_too_many_pids_lose_only_those_and_share_a_bound_on_memory(lab, idle, store,
                                                                               figure):
    """Ids of 64 KB fill the memory that millions of short ones would, in far less time."""
    now, files, pids = time.time(), 26, 128
    for minutes in range(2, 2 + files):
        profile = Builder(start=minutes_ago(minutes, now))
        for pid in range(minutes * pids, (minutes + 1) * pids):
            profile.add(["main", "work"], 1, pid=pid, tid=str(pid).zfill(1 << 16), comm="cc1")
        profile.save(store / store_name(minutes_ago(minutes, now)))
    daemon = serving(lab, idle)
    with ThreadPoolExecutor() as pool:
        page = pool.submit(daemon.get, "/?since=1h")
        profile = daemon.profile("/profile?since=1h")
    note = "process and thread ids are left out"
    assert note.encode() in page.result().body
    assert any(line.startswith(note) for line in profile.comments)
    (stack,) = profile.stacks
    assert (stack.count, stack.labels) == (files * pids, {"comm": "cc1"})
    peak = server_statistic(daemon, "status", r"VmHWM:\s*(\d+)") >> 10
    figure(f"two ranges beyond the limit at once: the server peaks at {peak} MB")
    assert peak < 192 + 48 + 80
