"""Whole-system cases, for every kernel: -a, --cgroup, CPUs that come and go, and modules.

A module adds cases(ARCH) to its whole_system fixture's, and derives a test class from Checks. They need
two CPUs, so they run without --icount, and cannot count on any number of samples.
"""

from harness.build import output_of
from harness.cases import spinning
from harness.checks import CHAIN, assert_share, has_chain
from harness.guest import cross_workload, shell
from portable import THREAD, rooted

OPTIONS = ["--package", "libc6-dbg"]
SECONDS = 0.3
LEAST_SAMPLES = 10

# One process runs before the recorder does, and one starts later. The second CPU is offline at the
# start, and twice comes and goes. Refreshing the statistics is work for a kernel thread.
ALL = """online() { echo $1 >/sys/devices/system/cpu/cpu1/online; }
sleeps() { grep ^voluntary /proc/$recorder/status; }
await_recorder() {
    for turn in 1 2 3; do
        sleep 0.1
        before=$(sleeps)
        until [ "$(sleeps)" != "$before" ] && grep -q poll /proc/$recorder/wchan; do sleep 0.05; done
    done
}
mkfifo go
"$1" $3 thread_on_heap <go >early & early=$!
exec 4>go
until grep -q ready early; do sleep 0.01; done
online 0
start -a
echo >&4
wait $early
cat early; rm go
"$2" $3
for round in 1 2; do
    online 0
    online 1
    await_recorder
    taskset 2 "$2" $3
done
for i in $(seq 400); do echo 1 >/proc/sys/vm/stat_refresh; done
insmod /lib/modules/brd.ko rd_nr=1 rd_size=65536
dd if=/dev/zero of=/dev/ram0 bs=1M count=64 oflag=direct
kill $recorder; wait $recorder
cp /lib/modules/brd.ko ."""

CGROUP = """mkdir -p /sys/fs/cgroup/watched/below
start --cgroup /sys/fs/cgroup/watched
sh -c 'echo $$ >/sys/fs/cgroup/watched/below/cgroup.procs; exec "$@"' sh "$1" $2
"$1" $2 >outside
kill $recorder; wait $recorder"""


def cases(target):
    chain = cross_workload(target, "chain")
    return {"all": shell(ALL, cross_workload(target, "shapes"), chain, SECONDS),
            "cgroup": shell(CGROUP, chain, SECONDS)}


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
        (early, _), (late, _) = recording.work_reports[:2]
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
        recording = finished(whole_system["all"])
        (first_time, _), (second_time, _) = recording.work_reports[2:]
        for tid in first_time, second_time:
            assert_worked(recording, tid, rooted(self.target, CHAIN))

    def test_names_in_a_module(self, whole_system):
        recording = finished(whole_system["all"])
        listed = set(output_of("nm", recording.path.with_name("brd.ko")).split())
        named = {frame.name for stack in recording.profile.stacks for frame in stack.frames
                 if frame.path == "[brd]"}
        assert "brd_submit_bio" in named and named <= listed
