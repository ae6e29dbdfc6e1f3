"""Whole-system cases for every kernel: -a, --cgroup and modules.

The guest needs --icount. To use these cases, a test module adds cases(ARCH) to those of its guest,
and derives a class from Checks that sets `target`.
"""

import re

from harness.build import output_of
from harness.cases import assert_chains_in_order
from harness.checks import CHAIN, assert_chain, assert_share
from harness.guest import cross_workload, shell
from portable import SECONDS, THREAD, rooted

RATE = 4999

# One process starts before unspool does, and another starts later. The module is loaded later too,
# and is unloaded before the end. Refreshing the statistics gives a kernel thread some work.
ALL = """mkfifo go
"$1" $3 thread_on_heap <go >early & early=$!
exec 4>go
until grep -q ready early; do sleep 0.01; done
start -a
echo >&4
wait $early
cat early; rm go
"$2" $3
for i in $(seq 1500); do echo 1 >/proc/sys/vm/stat_refresh; done
insmod /lib/modules/brd.ko rd_nr=1 rd_size=32768
dd if=/dev/zero of=/dev/ram0 bs=1M count=32 oflag=direct
sleep 0.3
rmmod brd
kill $recorder; wait $recorder
cp /lib/modules/brd.ko ."""

CGROUP = """mkdir -p /sys/fs/cgroup/watched/below
start --cgroup /sys/fs/cgroup/watched
sh -c 'echo $$ >/sys/fs/cgroup/watched/below/cgroup.procs; exec "$@"' sh "$1" $2
"$1" $2 >outside
kill $recorder; wait $recorder"""

# The kernel refuses a new limit while any program that reads stacks is loaded.
SHORT_STACKS = """limit() {
    until echo $1 >/proc/sys/kernel/perf_event_max_stack; do sleep 0.05; done 2>/dev/null
}
limit 3
unspool record -F 4999 --no-lines -- "$1" $2
limit 127"""


def cases(target):
    chain = cross_workload(target, "chain")
    return {"all": shell(ALL, cross_workload(target, "shapes"), chain, SECONDS, rate=RATE),
            "cgroup": shell(CGROUP, chain, SECONDS, rate=RATE),
            "short-stacks": shell(SHORT_STACKS, cross_workload(target, "syscall"), SECONDS,
                                  rate=RATE)}


def finished(recording):
    assert recording.status == 0, recording.stderr
    return recording


class Checks:
    target = None

    def test_all_processes(self, guest):
        assert_chains_in_order(finished(guest["all"]),
                               [[*THREAD, "worker", "spin"], rooted(self.target, CHAIN)])

    def test_kernel_threads_have_kernel_frames_alone(self, guest):
        workers = finished(guest["all"]).profile.stacks.where(
            lambda stack: stack.labels["comm"].startswith("kworker"))
        assert workers.through("worker_thread").samples
        assert_share(workers, lambda stack: not stack.user_names
                     and stack.labels["unwind"] == "complete", least=1)

    def test_idle_time_is_left_out(self, guest):
        stacks = finished(guest["all"]).profile.stacks
        assert not stacks.where(
            lambda stack: not stack.labels["pid"] or stack.labels["comm"].startswith("swapper"))

    def test_cgroup(self, guest):
        recording = finished(guest["cgroup"])
        [(inside, _)] = recording.work_reports
        assert_chain(recording, rooted(self.target, CHAIN))
        assert set(recording.profile.stacks.tally(
            lambda stack: (stack.labels["pid"], stack.labels["cgroup"]))) == {
                (inside, "/watched/below")}

    def test_names_in_a_module_that_was_unloaded(self, guest):
        recording = finished(guest["all"])
        module = recording.path.with_name("brd.ko")
        frames = {frame for stack in recording.profile.stacks for frame in stack.frames
                  if frame.path == "[brd]"}
        assert {frame.system_name for frame in frames} <= set(output_of("nm", module).split())
        start, size = (int(number, 16) for number in re.search(
            r"(\w+) (\w+) t brd_submit_bio$", output_of("nm", "-S", module), re.M).groups())
        inside = [frame for frame in frames if frame.name == "brd_submit_bio"]
        assert inside
        for frame in inside:
            assert frame.mapping.start == 0 and start <= frame.address < start + size
            assert f"Build ID: {frame.mapping.build_id}\n" in output_of("readelf", "-n", module)

    def test_no_frame_has_a_kernel_address(self, guest):
        profile = finished(guest["all"]).profile
        assert max(frame.address for stack in profile.stacks for frame in stack.frames) < 1 << 57
        assert max(mapping.limit for mapping in profile.mappings) < 1 << 57

    def test_a_kernel_stack_that_was_cut_is_marked(self, guest):
        """The kernel gives three frames. On arm64, unspool may add the caller of a leaf."""
        cut = finished(guest["short-stacks"]).working.through("[truncated: kernel-stack]")
        assert cut.samples > guest["short-stacks"].working.samples / 2
        assert_share(cut, lambda stack: stack.labels["unwind"] == "kernel-stack"
                     and stack.user_names[-1] == "[truncated: kernel-stack]"
                     and "read_zeros" in stack.names and 0 < len(stack.kernel_names) <= 4)
