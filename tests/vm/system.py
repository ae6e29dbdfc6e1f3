"""Whole-system cases, for every kernel: -a, --cgroup, CPUs that come and go, and modules.

A module adds cases(ARCH) to its whole_system fixture's, and derives a test class from Checks. They need
two CPUs, so they run without --icount, and cannot count on any number of samples.
"""

from harness.cases import spinning
from harness.checks import CHAIN, assert_share, has_chain
from harness.guest import cross_workload, shell
from portable import THREAD, rooted

OPTIONS = ["--package", "libc6-dbg"]
SECONDS = 0.3
LEAST_SAMPLES = 10

# One process runs before the recorder does, and one starts later. Refreshing the statistics gives
# work to a kernel thread on each CPU.
ALL = """mkfifo go
"$1" $3 thread_on_heap <go >early &
exec 4>go
until grep -q ready early; do sleep 0.01; done
early=$!
start -a
echo >&4
wait $early
"$2" $3
for i in $(seq 1000); do echo 1 >/proc/sys/vm/stat_refresh; done
sleep 0.3
kill $recorder; wait $recorder
cat early; rm go"""

CGROUP = """mkdir -p /sys/fs/cgroup/watched/below
start --cgroup /sys/fs/cgroup/watched
sh -c 'echo $$ >/sys/fs/cgroup/watched/below/cgroup.procs; exec "$@"' sh "$1" $2
"$1" $2 >outside
kill $recorder; wait $recorder"""

# The recorder opens an event anew when the kernel announces the CPU.
HOTPLUG = """online() { echo $1 >/sys/devices/system/cpu/cpu1/online; }
events() { grep -c perf_event /proc/$recorder/maps; }
online 0
start -a
alone=$(events)
for round in 1 2; do
    online 1
    until [ $(events) -gt $alone ]; do sleep 0.05; done
    sleep 0.3
    taskset 2 "$1" $2
    online 0
    "$1" $2
done
online 1
kill $recorder; wait $recorder"""

# The module arrives after the recorder.
MODULE = """start -a
insmod /lib/modules/brd.ko rd_nr=1 rd_size=16384
for i in $(seq $1); do dd if=/dev/zero of=/dev/ram0 bs=1M count=16 oflag=direct 2>/dev/null; done
kill $recorder; wait $recorder
grep -F '[brd]' /proc/kallsyms"""


def cases(target):
    chain = cross_workload(target, "chain")
    return {
        "all": shell(ALL, cross_workload(target, "shapes"), chain, SECONDS),
        "cgroup": shell(CGROUP, chain, SECONDS),
        "module": shell(MODULE, 6),
        "hotplug": shell(HOTPLUG, chain, SECONDS),
    }


def finished(recording):
    assert recording.status == 0, recording.stderr
    return recording


def assert_all_worked(recording, chain):
    assert finished(recording).work_reports
    for tid, _ in recording.work_reports:
        assert_worked(recording, tid, chain)


def assert_worked(recording, tid, chain):
    stacks = spinning(recording).labelled(tid=tid)
    assert stacks.samples >= LEAST_SAMPLES
    assert_share(stacks, lambda stack: has_chain(stack, chain))


class Checks:
    target = None

    def test_all_processes(self, whole_system):
        recording = finished(whole_system["all"])
        (late, _), (early, _) = recording.work_reports
        assert_worked(recording, late, rooted(self.target, CHAIN))
        assert_worked(recording, early, [*THREAD, "worker", "spin"])

    def test_kernel_threads_have_kernel_frames_alone(self, whole_system):
        workers = finished(whole_system["all"]).profile.stacks.where(
            lambda stack: stack.labels["comm"].startswith("kworker"))
        assert workers.through("worker_thread").samples
        assert_share(workers, lambda stack: not stack.user_names
                     and stack.labels["unwind"] == "complete", least=1)

    def test_idle_time_is_left_out(self, whole_system):
        stacks = finished(whole_system["all"]).profile.stacks
        assert not stacks.where(lambda stack: not stack.labels["pid"] or "do_idle" in stack.names
                                and stack.labels["comm"].startswith("swapper"))

    def test_cgroup(self, whole_system):
        recording = finished(whole_system["cgroup"])
        [(inside, _)] = recording.work_reports
        assert_worked(recording, inside, rooted(self.target, CHAIN))
        assert set(recording.profile.stacks.tally(
            lambda stack: (stack.labels["pid"], stack.labels["cgroup"]))) == {
                (inside, "/watched/below")}

    def test_cpu_that_comes_and_goes(self, whole_system):
        """It is offline at the start, and then twice comes, is worked on, and goes."""
        recording = finished(whole_system["hotplug"])
        assert len(recording.work_reports) == 4
        assert_all_worked(recording, rooted(self.target, CHAIN))

    def test_names_in_a_module(self, whole_system):
        recording = finished(whole_system["module"])
        listed = {line.split()[2] for line in recording.stdout.splitlines()}
        named = {frame.name for stack in recording.profile.stacks for frame in stack.frames
                 if frame.path == "[brd]"}
        assert "brd_submit_bio" in named and named <= listed
