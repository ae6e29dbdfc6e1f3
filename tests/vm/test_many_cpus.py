"""Eight CPUs, and four threads that unwind.

Several CPUs rule out --icount, so the numbers of samples are not checked.
"""

import re

import pytest

from harness.account import Store, recording_account
from harness.build import workload
from harness.cases import twin_chain, twin_library
from harness.checks import BARE_CHAIN, BARE_MAIN, BARE_THREAD, assert_share, has_chain, spinning
from harness.guest import run_cases, shell
from system import finished

CPUS = 8
RATE = 999
OPTIONS = "--threads 4 --ring-size 64M"

# `record` and the daemon watch the same run. With -a, each would unwind the other, which keeps an
# emulator busy.
BOTH = f"""group=/sys/fs/cgroup/watched
mkdir $group
unspool daemon --cgroup $group -F {RATE} {OPTIONS} --dir store --interval 2 2>log & daemon=$!
start --cgroup $group {OPTIONS}
until grep -q started: log; do kill -0 $daemon; sleep 0.2; done
(echo 0 >$group/cgroup.procs; exec "$@")
kill $recorder $daemon; wait $recorder; wait $daemon"""


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    case = shell(BOTH, workload("awkward/spread"), 0.2, twin_library("alpha"),
                 twin_library("omega"), workload("chain"), rate=RATE)
    return finished(run_cases("x86_64", {"both": case}, tmp_path_factory.mktemp("cpus"),
                              "--cpus", str(CPUS), "--append", "norandmaps")["both"])


@pytest.fixture(params=["record", "daemon"])
def stacks(request, run):
    """Returns the workload's stacks, after checking that the profiler accounts for every sample."""
    if request.param == "record":
        recording_account(run)
        working = spinning(run)
    else:
        store = Store(run.path.with_name("store"))
        store.account(run.path.with_name("log").read_text())
        working = spinning(store)
    # On a busy machine an emulated CPU can stand still for longer than one walk may take.
    assert_share(working, lambda stack: stack.labels["unwind"] != "over-budget", least=0.95)
    return working.where(lambda stack: stack.labels["unwind"] != "over-budget")


def test_each_cpu_gives_its_own_chain(run, stacks):
    threads = re.findall(r"^cpu (\d+) (\d+)$", run.stdout, re.M)
    assert len(threads) == CPUS
    for cpu, tid in threads:
        chain = [*BARE_THREAD, "pinned", *["descend"] * (int(cpu) + 1), "spin"]
        assert_share(stacks.labelled(tid=int(tid)), lambda stack: has_chain(stack, chain))


def test_libraries_in_turns_and_short_processes(run, stacks):
    """The main thread and its children take turns, so the order of reports identifies them."""
    pinned = set(map(int, re.findall(r"^cpu \d+ (\d+)$", run.stdout, re.M)))
    main, *children = dict.fromkeys(
        tid for tid, _ in run.work_reports if tid not in pinned)
    assert len(children) == CPUS
    assert_share(stacks.where(lambda stack: stack.labels["tid"] in children),
                 lambda stack: has_chain(stack, BARE_CHAIN))
    chains = [twin_chain("alpha", [*BARE_MAIN, "use_first"]),
              twin_chain("omega", [*BARE_MAIN, "use_second"])]
    assert_share(stacks.labelled(tid=main),
                 lambda stack: any(has_chain(stack, chain) for chain in chains))
    assert stacks.through("alpha") and stacks.through("omega")
