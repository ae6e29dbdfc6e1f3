"""No step of the clock loses, replaces or repeats a profile, in the store or in push."""

import signal
import time

import pytest

from harness.daemon import Daemon
from harness.recording import in_private_mounts, wait_until
from harness.steering import DAY, HOUR, Steering
from harness.stores import plant_filler


def after_a_reboot(lab):
    (lab.folder / "boot_id").write_text("00000000-0000-4000-8000-000000000001\n")
    return in_private_mounts('mount --bind boot_id /proc/sys/kernel/random/boot_id; exec "$@"')


def run_for_a_while(lab, target, under, **settings):
    daemon = Daemon(lab, target, interval=0.1, under=under, **settings)
    daemon.wait_for_more("store_writes_total", 2)
    if "push" in settings:
        daemon.wait_for_more("samples_written_total")
    daemon.stop()
    return daemon


def assert_all_pushed_once(daemon, busy, pyroscope):
    busy.send_signal(signal.SIGSTOP)
    daemon.wait_for_more("store_writes_total", 3)
    wait_until(lambda: daemon.metrics()["push_backlog_profiles"] == 0, "the backlog to be sent")
    _, written, lost = daemon.stop()
    assert lost == 0 and daemon.stored().samples > 0
    assert pyroscope.received.samples == pyroscope.stacks.samples == daemon.stored().samples
    return written


@pytest.mark.parametrize("step", [30 * DAY, 5 * DAY, -30 * DAY])
def test_starts_with_a_wrong_clock_delete_nothing(lab, idle, step):
    files = {plant_filler(lab, days * DAY + 60) for days in (0, 3, 6)}
    steering = Steering(lab)
    for date, under in [(step, []), (0, []), (step, after_a_reboot(lab))]:
        steering.set(date=date)
        daemon = run_for_a_while(lab, idle, [*under, *steering.under])
        assert files < set(daemon.files())
        files = set(daemon.files())


def test_profiles_expire_as_time_passes_whatever_their_dates(lab, idle):
    steering = Steering(lab, date=30 * DAY)
    misdated = set(run_for_a_while(lab, idle, steering.under).files())
    steering.set(date=0)
    steering.let_pass(40 * 60)
    later = set(run_for_a_while(lab, idle, steering.under, max_age="1h").files()) - misdated
    steering.let_pass(40 * 60)
    daemon = Daemon(lab, idle, max_age="1h", interval=0.1, under=steering.under)
    assert set(daemon.files()) >= later and not set(daemon.files()) & misdated
    assert f"deleted {len(misdated)} profiles" in daemon.log
    steering.let_pass(40 * 60)
    wait_until(lambda: not set(daemon.files()) & later, "the others to expire while it runs")


def test_ages_carry_over_a_reboot(lab, idle):
    steering = Steering(lab)
    oldest, newer = plant_filler(lab, 50 * 60 + 60), plant_filler(lab, 60)
    run_for_a_while(lab, idle, steering.under, max_age="1h")
    steering.set(uptime=20 * 60 - time.clock_gettime(time.CLOCK_BOOTTIME))
    daemon = Daemon(lab, idle, max_age="1h", under=[*after_a_reboot(lab), *steering.under])
    assert newer in daemon.files() and oldest not in daemon.files()


@pytest.mark.parametrize("written_here", [False, True], ids=["found", "written"])
def test_files_dated_in_the_future_make_room_for_new_ones(lab, idle, written_here):
    steering = Steering(lab, date=30 * DAY)
    if written_here:
        future = run_for_a_while(lab, idle, steering.under).files()
        for file in future:
            with open(file, "ab") as sparse:
                sparse.truncate(2**20 // len(future))
    else:
        recent = plant_filler(lab, 60, 0)
        future = [plant_filler(lab, -30 * DAY - n, 2**18) for n in range(4)]
    daemon = Daemon(lab, idle, max_size="1M", interval=0.1)
    daemon.wait_for_more("store_writes_total", 4)
    daemon.stop()
    kept = set(daemon.files())
    assert len(kept - set(future)) >= 5 and not set(future) <= kept
    assert written_here or recent in kept


def test_steps_while_it_runs_lose_and_repeat_nothing(lab, busy, pyroscope):
    steering = Steering(lab)
    daemon = Daemon(lab, busy, interval=0.1, frequency=499, push=pyroscope.url,
                    under=steering.under)
    for date in [-0.3, -3.5, 0, 30 * DAY, -30 * DAY, -2 * HOUR, 0]:
        daemon.wait_for_more("store_writes_total", 3)
        steering.set(date=date)
    assert assert_all_pushed_once(daemon, busy, pyroscope) == daemon.stored().samples
    assert daemon.log.count("set this machine's clock") == 1


def test_steps_between_starts_lose_and_repeat_nothing(lab, busy, pyroscope):
    steering = Steering(lab)
    settings = dict(frequency=499, push=pyroscope.url)
    for date, outage in [(0, None), (-3.5, 503), (30 * DAY, 503)]:
        steering.set(date=date)
        pyroscope.outage = outage
        run_for_a_while(lab, busy, steering.under, **settings)
    pyroscope.outage = None
    assert_all_pushed_once(Daemon(lab, busy, interval=0.1, **settings), busy, pyroscope)


def test_a_profile_never_takes_the_date_of_another(lab, idle):
    """The clock is set back into a stretch in which a file starts every millisecond."""
    start = int(time.time()) - 60
    stem = time.strftime("%Y%m%dT%H%M%S", time.gmtime(start))
    (lab.folder / "store").mkdir()
    files = {lab.folder / "store" / f"{stem}.{n:03}Z-100ms.pb.gz" for n in range(1000)}
    for file in files:
        file.write_bytes(b"earlier")
    steering = Steering(lab)
    daemon = Daemon(lab, idle, interval=0.1, under=steering.under)
    steering.set(date=start - time.time())
    daemon.wait_for_more("store_writes_total", 4)
    daemon.stop()
    assert all(file.read_bytes() == b"earlier" for file in files)
    dates = [file.name.partition("-")[0] for file in daemon.files()]
    assert len(set(dates)) == len(dates) >= 1004


@pytest.mark.parametrize("damage", ["cut", "garbled", "deleted"])
def test_a_damaged_journal_loses_and_repeats_nothing(lab, busy, pyroscope, damage):
    settings = dict(frequency=499, push=pyroscope.url)
    run_for_a_while(lab, busy, [], **settings)
    pyroscope.outage = 503
    journal = run_for_a_while(lab, busy, [], **settings).store / ".journal"
    text = journal.read_bytes()
    journal.unlink()
    if damage != "deleted":
        journal.write_bytes(text[:-9] if damage == "cut" else b"\xff" * 5000 + text)
    pyroscope.outage = None
    assert_all_pushed_once(Daemon(lab, busy, interval=0.1, **settings), busy, pyroscope)
