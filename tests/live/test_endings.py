"""However a run ends, the profile is whole and the exit status is the command's."""

import contextlib
import os
import pty
import re
import signal

import pytest

from harness.build import workload
from harness.checks import CHAIN, assert_chain, assert_share, has_chain
from harness.recording import TIMEOUT

SIGNALS = pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM], ids=lambda n: n.name)


def work_then(script):
    return ["sh", "-c", f'"$0" 0.3; {script}', workload("chain")]


def start_and_let_idle(lab, **options):
    session = lab.start("--", *work_then("echo idle; exec sleep 600"), **options)
    while session.process.read_line() != "idle\n":
        pass
    return session


class Terminal:
    def __init__(self):
        self.keyboard, self.device = pty.openpty()

    def options(self):
        """A session leader that opens the terminal makes it its controlling terminal."""
        script = f'exec "$@" <>{os.ttyname(self.device)} 2>&0'
        return {"under": ["sh", "-c", script, "sh"]}

    def shown(self):
        os.set_blocking(self.keyboard, False)
        text = b""
        with contextlib.suppress(BlockingIOError):
            while True:
                text += os.read(self.keyboard, 4096)
        return text.decode()


@pytest.fixture
def terminal():
    terminal = Terminal()
    yield terminal
    os.close(terminal.keyboard)
    os.close(terminal.device)


@pytest.mark.parametrize("script, status", [
    ("exit 3", 3), ("kill -KILL $$", 128 + signal.SIGKILL)])
def test_exit_status_is_the_commands(lab, script, status):
    assert_chain(lab.record("--", *work_then(script), status=status), CHAIN)


@SIGNALS
def test_signal_is_passed_to_the_command(lab, number):
    session = start_and_let_idle(lab)
    session.process.send_signal(number)
    assert_chain(session.finish(128 + number), CHAIN)


def test_command_that_handles_the_signal_sets_the_status(lab):
    session = lab.start("--", *work_then("trap 'exit 7' TERM; echo idle; read line"))
    session.process.read_line()
    session.process.read_line()
    session.process.terminate()
    session.process.wait(TIMEOUT)
    assert_chain(session.finish(7), CHAIN)


def test_ctrl_c_on_a_terminal(lab, terminal):
    session = start_and_let_idle(lab, **terminal.options())
    os.write(terminal.keyboard, b"\x03")
    assert_chain(session.finish(128 + signal.SIGINT), CHAIN)


@SIGNALS
def test_signal_ends_an_attached_run_and_spares_the_target(lab, number):
    target = lab.spawn("sh", "-c", 'read line; "$0" 0.3; read line', workload("chain"))
    session = lab.start("-p", target.pid)
    session.wait_until_sampling()
    target.stdin.write(b"\n")
    report = target.read_line()
    session.process.send_signal(number)
    recording = session.finish()
    recording.stdout = report
    assert_chain(recording, CHAIN)
    assert target.poll() is None


def test_duration_ends_the_command(lab):
    recording = lab.record("-d", 0.5, "--", workload("chain"), 600)
    assert 0.5 <= recording.profile.duration < 10
    assert_share(recording.working, lambda stack: has_chain(stack, CHAIN), 0.98)
    assert not os.path.exists(f"/proc/{recording.working[0].labels['pid']}")


def test_duration_spares_an_attached_target(lab):
    target = lab.spawn(workload("chain"), 600)
    recording = lab.record("-d", 0.5, "-p", target.pid)
    assert 0.5 <= recording.profile.duration < 10
    assert_share(recording.working, lambda stack: has_chain(stack, CHAIN), 0.98)
    assert target.poll() is None


def test_duration_does_not_outlast_the_command(lab):
    assert_chain(lab.record("-d", 600, "--", workload("chain"), 0.3), CHAIN)


def test_kill_9_leaves_an_earlier_profile_intact(lab):
    (lab.folder / "profile.pb.gz").write_text("earlier")
    session = start_and_let_idle(lab)
    os.killpg(session.process.pid, signal.SIGKILL)
    session.finish(-signal.SIGKILL)
    assert session.path.read_text() == "earlier"
    assert os.listdir(lab.folder) == ["profile.pb.gz"]


def test_a_terminal_gets_one_progress_line(lab, terminal):
    lab.record("--", workload("chain"), 2, **terminal.options())
    first_line = terminal.shown().split("\r\n")[0]
    counts = [int(n) for n in re.findall(r"\r[^\r]*?(\d+) samples", first_line.replace(",", ""))]
    assert len(set(counts)) >= 2 and counts == sorted(counts), first_line


def test_a_pipe_gets_no_progress_line(lab):
    summary = lab.record("--", workload("chain"), 1.2).stderr
    assert "\r" not in summary and "\x1b" not in summary
