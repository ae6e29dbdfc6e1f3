"""The daemon's intervals and its store: every sample once, whole files, limits, and bad disks."""

import datetime
import itertools
import os
import random
import re
import signal
import socket
import time
from pathlib import Path

import pytest

from harness.build import output_of, workload
from harness.cases import twin_library
from harness.checks import CHAIN, assert_count, assert_share, has_chain
from harness.daemon import Daemon, held
from harness.processes import proc_text
from harness.profile import Profile
from harness.recording import RATE, TIMEOUT, in_private_mounts, wait_until
from harness.steering import AFTER_RENAME, BEFORE_RENAME, NOWHERE, Steering
from harness.stores import name_at, plant, plant_filler

ACCOUNT = re.compile(r"samples: (\d+) taken, (\d+) written, (\d+) lost \(ring-full\)"
                     r"(?:, (\d+) lost \(skipped\))?")


@pytest.fixture
def busy(lab):
    return lab.spawn("nice", workload("chain"), 600)


def work(target):
    """Lets a held workload run, and returns how many samples its CPU time should give."""
    return float(target.finish()[1].split()[2]) * RATE


def test_intervals_adjoin_and_hold_each_sample_once(lab):
    target = held(lab, workload("chain"), 1)
    daemon = Daemon(lab, target, interval=0.1, under=["env", "TZ=Asia/Tokyo"])
    due = work(target)
    taken, written, lost = daemon.finish()  # `taken` is the kernel's own count.
    stacks, profiles = daemon.stored(), [Profile(file) for file in daemon.files()]
    assert (stacks.samples, lost) == (taken, 0) and written == taken
    assert_count(stacks.labelled(thread="working"), due)
    assert_share(stacks.labelled(thread="working"), lambda stack: has_chain(stack, CHAIN))
    assert len(profiles) > 2
    for before, after in itertools.pairwise(profiles):
        assert before.start + before.duration == pytest.approx(after.start, abs=1e-6)
    for file, profile in zip(daemon.files(), profiles):
        start, length = re.fullmatch(r"(.*Z)-(\d+)ms\.pb\.gz", file.name).groups()
        start = datetime.datetime.strptime(start, "%Y%m%dT%H%M%S.%f%z").timestamp()
        assert (start, int(length) / 1000) == pytest.approx((profile.start, profile.duration),
                                                            abs=0.002)
        assert file.stat().st_mode & 0o777 == 0o640


def test_samples_that_the_ring_lost_are_accounted_for(lab):
    target = held(lab, "sh", "-c", '"$0" 0.3 40; exec sleep 600', workload("recursion"))
    daemon = Daemon(lab, target, interval=0.1, ring_size="8K")
    daemon.process.send_signal(signal.SIGSTOP)
    target.stdin.close()
    target.read_line()
    daemon.process.send_signal(signal.SIGCONT)

    def balanced():
        now = daemon.metrics()
        lost = now['samples_lost_total{reason="ring-full"}']
        skipped = now['samples_lost_total{reason="skipped"}']
        return lost and now["samples_total"] == now["samples_written_total"] + lost + skipped

    wait_until(balanced, "the metrics to add up")
    account = daemon.stop()
    rows = [map(int, ACCOUNT.fullmatch(Profile(file).comments[0]).groups(0))
            for file in daemon.files()]
    taken, written, lost, skipped = map(sum, zip(*rows))
    assert (taken - skipped, written, lost) == account
    assert account[1] == daemon.stored().samples and account[2] > 0


def test_a_writer_that_hangs_stalls_nothing(lab):
    target = held(lab, workload("chain"), 1.5)  # Its samples would overflow the ring.
    steering = Steering(lab, holds_writer=BEFORE_RENAME)
    daemon = Daemon(lab, [f"--pid={target.pid},{held(lab, 'true').pid}"], interval=0.1,
                    under=steering.under)
    due = work(target)
    assert daemon.child("unspool-writer") and not daemon.files()
    assert daemon.profile("/debug/pprof/profile?seconds=1").duration >= 1
    steering.set(holds_writer=NOWHERE)
    assert daemon.stop()[2] == 0
    assert_count(daemon.stored().labelled(thread="working"), due)


def test_sigterm_writes_the_open_interval_with_the_defaults(lab, busy):
    config = lab.folder / "empty.conf"
    config.touch()
    daemon = Daemon(lab, busy, "--config", config, "--dir", "store", "--listen", "0")
    assert "at 19 Hz, with a profile every 60 s" in daemon.log
    daemon.wait_for_more("samples_total")
    taken, _, _ = daemon.stop()
    assert daemon.stored().samples == taken > 0
    assert Profile(daemon.files()[-1]).period == 10**9 // 19


def test_samples_carry_their_cgroup_and_container(lab, cgroup):
    identity = "0123456789abcdef" * 4
    container = cgroup / f"docker-{identity}.scope"
    container.mkdir()
    try:
        target = held(lab, workload("chain"), 0.1)
        (container / "cgroup.procs").write_text(str(target.pid))
        daemon = Daemon(lab, ["--cgroup", cgroup])
        due = work(target)
        daemon.stop()
    finally:
        lab.close()
        container.rmdir()
    assert_count(daemon.stored().labelled(thread="working", container_id=identity,
                                          cgroup=f"/{cgroup.name}/{container.name}"), due)


def test_retention_deletes_our_oldest_files_and_no_others(lab, busy):
    store = lab.folder / "store"
    old, large, recent = (plant_filler(lab, age, size).name
                          for age, size in [(7200, 1), (600, 2_000_000), (300, 1)])
    foreign = ["profile.pb.gz", f"{old}.keep", f"copy-{old}", ".unspool-notes",
               "20200230T000000.000Z-1000ms.pb.gz", "20200101T000000Z.pb.gz"]
    for name in [".unspool-0123456789abcdef", *foreign]:
        (store / name).write_bytes(b"x")
    foreign += [name_at(8000), name_at(9000)]
    (store / foreign[-1]).mkdir()
    (store / foreign[-2]).symlink_to("profile.pb.gz")

    daemon = Daemon(lab, busy, max_age="1h", frequency=99)
    assert set(os.listdir(store)) - {".journal"} == {large, recent, *foreign}
    assert f"deleted 1 profile (0.0 MB) older than max-age from {store}: {old}\n" in daemon.log
    daemon.reload(max_size="1M", interval=0.1)
    daemon.wait_for_more("store_writes_total", 3)
    assert not (store / large).exists() and (store / recent).exists()
    assert f"deleted 1 profile (1.9 MB) beyond max-size from {store}: {large}\n" in daemon.log
    assert re.search(r"max-size \(1 MB\) holds only \d minutes of profiles, though max-age is 60 ",
                     daemon.log)
    daemon.stop()
    assert set(foreign) < set(os.listdir(store))


def test_the_newest_profile_stays_whatever_its_size(lab, idle):
    files = [plant_filler(lab, age, 2_000_000) for age in (600, 300)]
    assert Daemon(lab, idle, max_size="1M").files() == files[1:]


def test_a_reload_during_a_write_mixes_no_rates(lab, busy):
    steering = Steering(lab, holds_writer=BEFORE_RENAME)
    daemon = Daemon(lab, busy, interval=0.1, frequency=499, under=steering.under)
    wait_until(lambda: daemon.child("unspool-writer"), "a writer")
    daemon.wait_for_more("samples_total", 20)
    daemon.reload(frequency=1999)
    daemon.wait_for_more("samples_total", 20)
    steering.set(holds_writer=NOWHERE)
    daemon.wait_for_more("store_writes_total", 4)
    assert daemon.stop()[2] == 0
    profiles = [profile for profile in map(Profile, daemon.files()) if profile.stacks]
    assert {profile.period for profile in profiles} == {10**9 // 499, 10**9 // 1999}
    for profile in profiles:
        assert all(stack.values[1] / stack.count == pytest.approx(profile.period, rel=0.5)
                   for stack in profile.stacks)


def test_profiles_have_the_folders_owner_or_stay_private(lab, idle):
    store = lab.folder / "store"
    store.mkdir()
    os.chown(store, 12345, 54321)

    def newest_file(*under):
        daemon = Daemon(lab, idle, under=["sh", "-c", 'umask 077; exec "$@"', "sh", *under])
        daemon.stop()
        status = daemon.files()[-1].stat()
        return (status.st_uid, status.st_gid, status.st_mode & 0o777), daemon.log

    assert newest_file()[0] == (12345, 54321, 0o640)
    access, log = newest_file("setpriv", "--bounding-set=-chown")
    assert access == (0, 0, 0o600) and "owner and group of their folder (12345:54321)" in log


def test_a_second_daemon_on_the_folder_is_refused(lab, busy):
    first = Daemon(lab, busy)
    (lab.folder / "alias").symlink_to("store")
    second = Daemon(lab, busy, dir="alias", wait=False)
    assert second.process.wait() == 125
    assert re.fullmatch(r"unspool: another daemon already uses alias; .+\n", second.log)
    assert first.get("/healthz").status == 200


@pytest.mark.parametrize("harm, cure, cause", [
    ("cat /dev/zero >store/filler || true", "rm store/filler", "No space left"),
    ("until mount -o remount,ro store; do :; done", "mount -o remount,rw store", "Read-only"),
], ids=["full", "read-only"])
def test_writing_resumes_after_a_bad_disk(lab, busy, harm, cure, cause):
    daemon = Daemon(lab, busy, interval=0.1, frequency=499, under=in_private_mounts(
        'mkdir store; mount -t tmpfs -o size=1M none store; exec "$@"'))
    daemon.store = Path(f"/proc/{daemon.process.pid}/cwd/store")

    def run(script):
        output_of("nsenter", "--mount", "--wd", "--target", daemon.process.pid, "sh", "-c", script)

    run(harm)
    daemon.wait_for_more("store_write_errors_total", 2)
    daemon.wait_for_more('samples_lost_total{reason="write-failed"}')
    assert cause in daemon.log and daemon.get("/healthz").status == 503
    run(cure)
    daemon.wait_for_log(" again")
    assert daemon.get("/healthz").status == 200
    assert any("samples lost (not written)" in " ".join(Profile(file).comments)
               for file in daemon.files())
    taken, written, lost = daemon.stop()
    assert taken == written + lost


@pytest.mark.parametrize("change", [
    "mv store old; mkdir -p store", "mv store old", "mv store old; until rm -r old; do :; done",
    "mkdir other; ln -sfn other store"], ids=["replaced", "moved", "deleted", "relinked"])
def test_the_writer_the_server_and_push_follow_the_path(lab, busy, pyroscope, change):
    if "ln" in change:
        (lab.folder / "old").mkdir()
        (lab.folder / "store").symlink_to("old")
    daemon = Daemon(lab, busy, interval=0.1, frequency=499, push=pyroscope.url)
    daemon.wait_for_more("samples_written_total")
    output_of("sh", "-c", change, cwd=lab.folder)
    daemon.wait_for_log("reloaded: ")
    left = set(lab.folder.glob("old/*"))
    daemon.wait_for_more("samples_written_total")
    busy.send_signal(signal.SIGSTOP)
    daemon.wait_for_more("store_writes_total", 3)
    assert set(lab.folder.glob("old/*")) == left
    assert daemon.profile("/profile").stacks.samples == daemon.stored().samples > 0
    due = {int(profile.start * 1000 + 1e-3) for profile in map(Profile, daemon.files())
           if profile.stacks}
    wait_until(lambda: all(any(abs(push.millisecond - date) <= 1 for push in pyroscope.pushes)
                           for date in due), "the new folder's profiles to be pushed")


def test_the_server_follows_the_path_before_the_next_write(lab, idle):
    daemon = Daemon(lab, idle, interval=600)
    daemon.store.rename(lab.folder / "old")
    plant(lab, [("a", ["f"])])
    daemon.wait_for_log("reloaded: ")
    assert daemon.profile("/profile").stacks.samples == 1


def test_profiles_stay_in_the_old_folder_while_the_path_is_unusable(lab, busy):
    (lab.folder / "old").mkdir()
    (lab.folder / "store").symlink_to("old")
    daemon = Daemon(lab, busy, interval=0.1, frequency=499)
    (lab.folder / "obstacle").touch()
    (lab.folder / "obstacle").rename(daemon.store)
    daemon.wait_for_log("Not a directory; profiles go to the old folder")
    daemon.wait_for_more("store_writes_total", 2)
    assert "changing over" not in daemon.log
    daemon.store.unlink()
    daemon.wait_for_log("reloaded: ")
    assert daemon.stop()[2] == 0 and daemon.files()


def test_under_systemd_it_exits_when_only_a_restart_makes_the_path_writable(lab, busy):
    """As with ProtectSystem=strict, the daemon sees only the original folder as writable."""
    (lab.folder / "state/store").mkdir(parents=True)
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind("")
        address = "@" + manager.getsockname()[1:].decode()
        daemon = Daemon(lab, busy, dir="state/store", interval=600, under=[*in_private_mounts(
            "mount --bind state state; mount --bind state/store state/store; "
            'mount -o remount,bind,ro state; exec "$@"'), "env", f"NOTIFY_SOCKET={address}"])
        daemon.wait_for_more("samples_total")
        output_of("sh", "-c", "mv store old; mkdir store", cwd=lab.folder / "state")
        assert daemon.process.wait(TIMEOUT) == 125
    daemon.store = lab.folder / "state/old"
    assert "for systemd to start the daemon again" in daemon.log and daemon.stored().samples > 0


def assert_store_is_whole(daemon):
    assert daemon.stored().samples > 0  # This reads every file.
    others = set(daemon.store.iterdir()) - set(daemon.files())
    assert {file.name for file in others} == {".journal", ".push-position"}
    journal = (daemon.store / ".journal").read_text()
    assert all(file.name in journal for file in daemon.files())


@pytest.mark.parametrize("kill", [os.kill, os.killpg], ids=["alone", "with the writer"])
@pytest.mark.parametrize("step", [BEFORE_RENAME, AFTER_RENAME], ids=["unnamed", "not in journal"])
def test_a_kill_during_a_write_leaves_no_damaged_file(lab, busy, step, kill):
    """A writer that outlives its daemon must also leave the lock and the port to the next one."""
    earlier = plant(lab, [("a", ["f"])])
    steering = Steering(lab, holds_writer=step)
    killed = Daemon(lab, busy, interval=0.1, frequency=999, under=steering.under)
    if step == BEFORE_RENAME:
        wait_until(lambda: any(killed.store.glob(".unspool-*")), "the temporary file")
    else:
        wait_until(lambda: len(killed.files()) == 2, "the new profile")
    writer = killed.child("unspool-writer")
    kill(killed.process.pid, signal.SIGKILL)
    killed.process.wait()
    left = set(killed.files())
    assert writer and (left == {earlier}) == (step == BEFORE_RENAME)

    daemon = Daemon(lab, busy, listen=killed.port)
    assert kill == os.killpg or proc_text(writer, "cmdline")
    steering.set(holds_writer=NOWHERE)
    wait_until(lambda: not proc_text(writer, "cmdline"), "the writer to end")
    daemon.stop()
    assert left < set(daemon.files())
    assert_store_is_whole(daemon)


def test_kills_at_any_time_lose_no_file(lab, busy):
    chance, seen = random.Random(7), {plant(lab, [("a", ["f"])])}
    for _ in range(8):
        daemon = Daemon(lab, busy, interval=0.1, frequency=999, listen="off")
        time.sleep(chance.uniform(0, 0.25))
        os.killpg(daemon.process.pid, signal.SIGKILL)
        daemon.process.wait()
        assert seen <= set(daemon.files())
        seen = set(daemon.files())
    daemon = Daemon(lab, busy)
    daemon.stop()
    assert seen < set(daemon.files())
    assert_store_is_whole(daemon)


def test_churn_leaves_no_file_or_mount_open(lab):
    script = """read -r _
        for i in $(seq 150); do cp "$0" gone$i; ./gone$i 0.002; rm gone$i; done >/dev/null
        mkdir volume; mount -t tmpfs none volume; cp "$0" volume/kept; volume/kept 0.05
        until umount volume 2>/dev/null; do sleep 0.2; done; echo unmounted; read -r _"""
    target = lab.spawn("unshare", "--mount", "--propagation=private", "sh", "-ec", script,
                       workload("chain"))
    daemon = Daemon(lab, target, interval=0.2, frequency=999)
    before = len(daemon.descriptors())
    target.stdin.write(b"\n")
    wait_until(lambda: any("volume/kept" in to for to in daemon.descriptors().values()),
               "the file to be opened")
    wait_until(lambda: not any(re.search("/gone|/volume/|unspool-image", to)
                               for to in daemon.descriptors().values()), "files to be closed")
    assert target.read_line().startswith("work") and target.read_line() == "unmounted\n"
    assert len(daemon.descriptors()) < before + 25
    mappings = Path(f"/proc/{daemon.process.pid}/maps").read_text()
    assert not re.search("/gone|unspool-image", mappings)
    daemon.stop()
    assert has_chain(max(daemon.stored().labelled(comm="working"), key=lambda s: s.count), CHAIN)


def test_a_library_that_is_unloaded_is_closed_and_one_in_use_keeps_its_names(lab):
    """The kernel does not report munmap(), so the daemon closes both libraries once they are idle.

    It must then open the one that is still mapped again, when that gets a sample.
    """
    script = """import ctypes, _ctypes, os, shutil, sys
def load(name):
    library = ctypes.CDLL(shutil.copy(sys.argv[1], f"./{name}"))
    input()
    os.remove(name)
    return library
input()
kept, unloaded = load("kept"), load("unloaded")
_ctypes.dlclose(unloaded._handle)
input()
busy = ctypes.CFUNCTYPE(None, ctypes.c_double)(lambda _: sum(range(10_000_000)))
kept.enter(busy, ctypes.c_double(0))
input()"""
    target = lab.spawn("/usr/bin/python3", "-c", script, twin_library("alpha"))
    daemon = Daemon(lab, target, interval=0.2, frequency=999)

    def holds(name):
        return any(f"/{name}" in to for to in daemon.descriptors().values())

    for name in "kept", "unloaded":
        target.stdin.write(b"\n")
        wait_until(lambda: holds(name), "the file to be opened")
    target.stdin.write(b"\n")
    wait_until(lambda: not holds("unloaded") and not holds("kept"), "the files to be closed")
    target.stdin.write(b"\n")
    wait_until(lambda: daemon.stored().through("alpha"), "a sample in the other library")
    daemon.stop()
    assert_share(daemon.stored().through("alpha"), lambda stack: stack.names[0] == "_start")
