"""Stack bytes stay in memory, and overload costs samples that are counted."""

import gzip
import os
import re
import signal
import socket
import struct

import pytest

from harness.account import recording_account
from harness.build import workload
from harness.checks import MAIN, THREAD, assert_share, has_chain, is_truncated_part, spinning
from harness.daemon import Daemon, held
from harness.paths import ROOT, UNSPOOL

SECRET = b"hunter2!"
WORD = int.from_bytes(SECRET, "little")


def assert_no_secret(data):
    """Looks for the secret as bytes, and as an address that may have lost its low bits."""
    data = gzip.decompress(data) if data.startswith(b"\x1f\x8b") else data
    varint = bytes(WORD >> shift & 0x7f | 0x80 for shift in range(7, 49, 7))
    for form in SECRET[1:], varint, f"{WORD:x}"[:-2].encode(), str(WORD)[:-3].encode():
        assert form not in data


@pytest.mark.parametrize("output", ["profile.pb.gz", "flame.html"])
def test_record_writes_no_secret(lab, output):
    recording = lab.record("-o", output, "--samples", "lines", "--", workload("secret"), 0.1,
                           lines=True, under=["env", "UNSPOOL_DEBUG=1"])
    for data in recording.stderr.encode(), *(path.read_bytes() for path in lab.folder.iterdir()):
        assert_no_secret(data)
    # The secret was taken for a return address in half of the run, so it had a chance to leak.
    assert int(re.search(r"(\d+) bad-return-address", recording.stderr)[1]) >= 100


def test_the_daemon_stores_and_serves_no_secret(lab):
    target = held(lab, "sh", "-c", '"$0" 0.1; echo done; sleep 1000', workload("secret"))
    daemon = Daemon(lab, target, interval=1)
    target.stdin.close()
    while target.read_line() != "done\n":
        pass
    daemon.wait_for_more("store_files", 2)
    stacks = daemon.profile("/profile").stacks
    for path in "/", "/profile", "/metrics":
        answer = daemon.get(path)
        assert answer.status == 200
        assert_no_secret(answer.body)
    daemon.stop()
    for path in daemon.log_file, *daemon.store.glob("*.pb.gz"):
        assert_no_secret(path.read_bytes())
    assert stacks.where(lambda stack: has_chain(stack, [*MAIN, "keep", "spin"])).samples > 400
    assert stacks.where(
        lambda stack: is_truncated_part(stack, ["mislead", "keep", "spin"])).samples > 400


def test_record_cannot_dump_core(lab):
    allowing_cores = ["prlimit", "--core=unlimited"]
    if lab.spawn(*allowing_cores, "true").finish()[0]:
        pytest.skip("core dumps are off, as under sudo, and only CAP_SYS_RESOURCE can allow them")
    session = lab.start("--", "cat", under=allowing_cores)
    session.wait_until_sampling()
    session.process.send_signal(signal.SIGQUIT)
    ending = os.waitid(os.P_PID, session.process.pid, os.WEXITED | os.WNOWAIT)
    assert (ending.si_code, ending.si_status) == (os.CLD_KILLED, signal.SIGQUIT)


def test_the_io_helper_runs_only_the_functions_in_its_table(lab):
    """A message is a kind, a size and a body, which starts with the index of a function."""
    kinds = re.findall(r"^\tMESSAGE_(\w+),", (ROOT / "daemon/os/channel.h").read_text(), re.M)

    def outcome(body):
        ours, theirs = socket.socketpair()
        with ours, theirs:
            ours.sendall(struct.pack("II", kinds.index("IO_REQUEST"), len(body)) + body)
            ours.shutdown(socket.SHUT_WR)
            return lab.spawn("sh", "-c", '"$0" io-helper 3<&0', UNSPOOL,
                             stdin=theirs).finish()[0]

    assert outcome(struct.pack("Q", 0) + bytes(8192)) == 0
    for index in 64, 1 << 32, (1 << 64) - 1:
        assert outcome(struct.pack("Q", index) + bytes(8192)) == 125
    assert outcome(b"") == 125


def test_with_a_tiny_ring_every_sample_is_accounted_for(lab):
    recording = lab.record("--ring-size", "128K", "--max-stack", "80K", "--",
                           workload("heavy"), 0.3, 400, 4, rate=9999)
    assert recording_account(recording).lost > 0
    chain = [*THREAD, "run", *["descend"] * 400, "spin"]
    assert_share(spinning(recording), lambda stack: has_chain(stack, chain))
    # BPF cannot read a page that the kernel is moving or has reclaimed.
    assert_share(spinning(recording), lambda stack: has_chain(stack, chain)
                 or is_truncated_part(stack, chain), least=1)
