"""Under overload, lost samples are counted and no stack is wrong. All outputs agree on counts."""

import os
import signal

import pytest

from harness.account import Store, metrics_account, recording_account
from harness.build import workload
from harness.cases import freeze, read_until_ready, scenario, twin_chain, twin_library
from harness.checks import (COUNT_TOLERANCE, MAIN, assert_share, has_chain, is_truncated_part,
                            spinning)
from harness.daemon import Daemon
from harness.recording import RATE, wait_until

DEPTH = 40
RECURSION = [*MAIN, *["descend"] * DEPTH, "spin"]
STORM = [twin_chain("alpha", [*MAIN, "storm", "use_first"]),
         twin_chain("omega", [*MAIN, "storm", "use_second"])]
TINY_RING = ["--ring-size", "64K", "--max-stack", "32K"]


class Recorder:
    def __init__(self, lab, target, flags):
        self.session = lab.start("-p", target.pid, *flags)
        self.session.wait_until_sampling()
        self.process = self.session.process

    def catch_up(self):
        self.session.wait_until_sampling()

    def stop(self):
        self.process.terminate()
        recording = self.session.finish()
        return recording_account(recording), recording


class Service(Daemon):
    def __init__(self, lab, target, flags):
        super().__init__(lab, target, *flags, interval=0.1)

    def catch_up(self):
        self.wait_for_more("store_writes_total", 2)

    def stop(self):
        """The target must be asleep."""
        def balanced():
            account = metrics_account(self.metrics())
            return account.taken == account.written + account.lost + account.skipped

        self.catch_up()
        wait_until(balanced, "the metrics to add up")
        metrics = self.metrics()
        super().stop()
        store = Store(self.store)
        account = store.account(self.log)
        assert metrics_account(metrics) == account
        truncated = store.stacks.tally(lambda stack: stack.labels["unwind"])
        assert truncated.pop("complete") == metrics["samples_complete_total"]
        assert {f'samples_truncated_total{{reason="{reason}"}}': count
                for reason, count in truncated.items()} == {
            name: count for name, count in metrics.items() if "truncated" in name and count}
        return account, store


def advance(target):
    target.stdin.write(b"\n")
    read_until_ready(target)


def overload(lab, kind, flags, command, steps_before):
    """Runs a command that pauses between its steps. The profiler is stopped for all of one."""
    script = 'echo ready; read -r _; "$@"; echo ready; read -r _'
    target = lab.spawn("taskset", "-c", min(os.sched_getaffinity(0)), "sh", "-ec", script, "sh",
                       *command)
    read_until_ready(target)
    profiler = kind(lab, target, flags)
    for _ in range(steps_before):
        advance(target)
    profiler.catch_up()
    freeze(profiler.process)
    advance(target)
    profiler.process.send_signal(signal.SIGCONT)
    profiler.catch_up()
    advance(target)
    account, result = profiler.stop()
    seconds = sum(float(line.split()[2]) for line in target.lines_read.splitlines()
                  if line.startswith("work "))
    # The workload's own CPU clock gives a lower bound for the number of samples taken.
    assert account.taken >= (1 - COUNT_TOLERANCE) * seconds * RATE
    return account, spinning(result)


@pytest.mark.parametrize("kind", [Recorder, Service])
def test_tiny_ring_and_stopped_profiler(lab, kind):
    twice = ["sh", "-ec", '"$@"; echo ready; read -r _; "$@"', "sh", workload("recursion"), 0.15,
             DEPTH]
    account, stacks = overload(lab, kind, TINY_RING, twice, 0)
    assert account.lost > 0.1 * RATE
    assert_share(stacks, lambda stack: has_chain(stack, RECURSION))
    assert_share(stacks, lambda stack: has_chain(stack, RECURSION)
                 or is_truncated_part(stack, RECURSION), least=1)


@pytest.mark.parametrize("ring", [["--ring-size", "32M"], TINY_RING], ids=["alone", "and-samples"])
@pytest.mark.parametrize("kind", [Recorder, Service])
@pytest.mark.floods
def test_lost_mapping_records(lab, kind, ring):
    """The lost records are those that map another library at the same address."""
    storm = scenario("loader", "storm", twin_library("alpha"), twin_library("omega"))
    account, stacks = overload(lab, kind, ring, storm, 1)
    assert account.mapping_records_lost > 0
    assert (account.lost > 0) == (ring is TINY_RING)
    assert stacks.through("alpha") and stacks.through("omega")
    assert_share(stacks, lambda stack: any(has_chain(stack, chain) for chain in STORM)
                 or stack.user_names == ["[truncated: mappings-lost]"], least=1)
