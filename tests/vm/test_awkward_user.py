"""A user whose programs are hard on the profiler loses only that user's own stacks.

All cases run in one boot. awkward.sh runs the profiler and a well-behaved program. An act is what
one user does, and is a function in workloads/awkward/acts.sh. Under --icount, the time limits hold
whatever this machine's load is.
"""

import gzip
import re
import shutil

import pytest

from harness.account import Store, metrics_account, recording_account
from harness.build import NO_FRAME_POINTERS, compile_sources, output_of, workload
from harness.cases import twin, twin_chain, twin_library
from harness.checks import (BARE_CHAIN, BARE_MAIN, assert_share, has_chain, is_truncated_part,
                            spinning)
from harness.daemon import parse_metrics
from harness.elf import build_id
from harness.guest import IS_SAMPLING, Case, run_cases
from harness.paths import ROOT, UNSPOOL, WORKLOADS
from system import finished

RATE, THROTTLED_RATE = 199, 1999
INTERVAL = 4
OPEN_FILES = 512
# This limit is for all the daemon's processes together, with the kernel's buffers.
MEMORY = 64 << 20
# With fixed addresses, QEMU translates each program once, not at each start.
OPTIONS = ["--icount", "2", "--append", "norandmaps"]
SECRET, PUBLIC = "root_only_marker", "readable_marker"

# For each act: the request that root's mount leaves unanswered, and the words for acts.sh.
FILES = {
    "forged_build_ids": "- forged_build_ids",
    "shrinking": "- shrinking",
    "replaced_by_fifo": "- replaced_by_fifo",
    "fifos_for_names": "- fifos_for_names",
    "looping_cfi": "- tables endless_expression own_caller",
    "oversized_cfi": "- tables oversized",
    "readable_links": "- own_links",
    "symbolic_links": "- links 'ln -s' /secret",
    "hard_links": "- links ln /secret",
    "claimed_owner": "none claimed_owner mount",
}
STORMS = {
    "enormous_cfi": "- tables enormous",
    "fork_storm": "- storm fork_storm 60",
    "stale_mappings": "- storm stale_mappings 10000 100",
    "many_files": "- storm many_files 2000",
}
HANGS = {
    **{f"fuse_{request}": f"{request} on_fuse mount"
       for request in ["getattr", "open", "read", "flush"]},
    "fuse_stops": "none on_fuse_that_stops mount",
    "debug_link": "lookup debug_link_into_fuse mount",
    "blocked_maps": "none blocked_maps mount",
    **{f"overlay_{request}": f"- own_overlay {request} overlay run_from overlay"
       for request in ["getattr", "read", "flush"]},
    "overlay_on_tmp": "- own_overlay lookup /tmp generated_code",
}
# The daemon is stopped during these acts, so afterwards it can find their files only by path.
LATE = {"replaced_by_fifo"}
ACTS = FILES | STORMS | HANGS
RECORDED = {f"recorded_{name}": HANGS[name] for name in ["fuse_flush", "overlay_read"]}

SECRETS = """cp -r "$kit/secret" /
chmod 640 /secret/*.debug /secret/*.dwo /secret/*.map
read -r id <"$kit/claims_root.id"
mkdir -p /usr/lib/debug/.build-id/${id%/*}
ln /secret/linked.debug /usr/lib/debug/.build-id/$id.debug
"""
# The summary goes through a pipe, which a helper that unspool leaves behind must not keep open.
RECORD = """time_limit 20 "the start"
mkfifo summary
cat summary >&2 & reader=$!
unspool record -a -F {rate} 2>summary & recorder=$!
until {is_sampling}; do sleep 0.2; done
{acts}
time_limit 10 "the end"
kill $recorder; wait $recorder; wait $reader"""
# Both profilers have started at a rate that the kernel then no longer allows.
THROTTLED = f"""daemon_start 1024 --frequency {THROTTLED_RATE} --interval 1
limit=/proc/sys/kernel/perf_event_max_sample_rate
usual=$(cat $limit)
unspool record -F {THROTTLED_RATE} -- sh -c "echo 250 >$limit; chain 0.1; echo $usual >$limit"
daemon_stop"""


def marked_files(folder, marker):
    """Builds programs that do not contain `marker`, and debug files for them that do."""
    def build(name, *flags):
        output_of("gcc", *NO_FRAME_POINTERS, "-g", f"-DMARKER={marker}", *flags,
                  f"-fdebug-prefix-map={folder}=.", "-c", WORKLOADS / "awkward/marked.c",
                  cwd=folder)
        output_of("gcc", "marked.o", "../workload.o", "-o", name, cwd=folder)

    folder.mkdir()
    build("linked")
    output_of("objcopy", "--only-keep-debug", "linked", "linked.debug", cwd=folder)
    output_of("objcopy", "--strip-all", "--add-gnu-debuglink=linked.debug", "linked", cwd=folder)
    build("shared", "-DINLINED")
    shutil.copy(folder / "shared", folder / "sibling")
    output_of("dwz", "--multifile", "common.debug", "shared", "sibling", cwd=folder)
    build("split", "-DINLINED", "-gsplit-dwarf", "-gno-pubnames")
    output_of("objcopy", "-R", ".debug_gnu_pub*", "split", cwd=folder)
    (folder / "perf.map").write_text(f"1000 7fffffff0000 {marker}\n")
    for name in "linked", "shared", "split":
        assert marker.encode() not in (folder / name).read_bytes()


def make_kit(kit):
    chain = workload("chain")
    libc = "/lib/x86_64-linux-gnu/libc.so.6"
    kit.mkdir()
    for file in [chain, workload("awkward/awkward"), workload("names/jit"), twin_library("alpha"),
                 compile_sources("stalling_fs", ["awkward/stalling_fs.c"], "gcc", ["-O2"]),
                 compile_sources("tables.so", ["awkward/tables.s"], "gcc", ["-shared"]),
                 WORKLOADS / "awkward/acts.sh"]:
        shutil.copy(file, kit)
    for name, model in ("like_chain", chain), ("like_libc", libc):
        shutil.copy(twin("omega", f"-Wl,--build-id=0x{build_id(model)}"), kit / name)
    output_of("gcc", *NO_FRAME_POINTERS, "-c", WORKLOADS / "workload.c", cwd=kit)
    marked_files(kit / "secret", SECRET)
    marked_files(kit / "public", PUBLIC)
    shutil.copy(kit / "public/linked", kit)
    claimed = build_id(shutil.copy(kit / "secret/linked", kit / "claims_root"))
    (kit / "claims_root.id").write_text(f"{claimed[:2]}/{claimed[2:]}\n")
    (kit / "void").write_bytes(bytes(4096))
    return kit


def act_lines(acts):
    return "\n".join(f"{'late ' * (name in LATE)}act {name} {words}"
                     for name, words in acts.items())


def daemon_script(acts):
    # The ring holds the longest pause that is allowed, on a CPU this slow.
    options = f"--frequency {RATE} --interval {INTERVAL} --lines --ring-size 16M"
    return f"daemon_start {OPEN_FILES} {options}\n{act_lines(acts)}\ndaemon_stop"


@pytest.fixture(scope="module")
def guest(tmp_path_factory):
    folder = tmp_path_factory.mktemp("awkward")
    kit = make_kit(folder / "kit")
    scripts = {"throttled": THROTTLED, "daemon": SECRETS + daemon_script(ACTS),
               "record": RECORD.format(rate=RATE, is_sampling=IS_SAMPLING,
                                       acts=act_lines(RECORDED))}
    cases = {name: Case(("sh", ROOT / "tests/vm/awkward.sh", kit, script), RATE, seconds=240)
             for name, script in scripts.items()}
    # unspool samples itself too, and would spend most of its time on its own DWARF.
    output_of("objcopy", "--strip-debug", UNSPOOL, folder / "unspool")
    return run_cases("x86_64", cases, folder, *OPTIONS, "--unspool", folder / "unspool")


class Run:
    """The files and profiles that one of the scripts left."""

    def __init__(self, recording):
        self.recording, self.folder = finished(recording), recording.path.parent
        self.store = Store(self.folder / "store")
        self.working = spinning(self.store if self.store.profiles else recording)

    def read(self, name):
        return (self.folder / name).read_text()

    def stacks(self, cgroup):
        return self.working.labelled(cgroup=f"/{cgroup}")

    def assert_good_program_unharmed(self, act):
        assert self.read(f"{act}.status") == "0\n", self.read(f"{act}.out")
        # A program on a file system that hangs may never get to its work.
        assert self.stacks(act) or act in HANGS | RECORDED
        for time in f"{act}.during", f"{act}.after":
            seconds = sum(float(line.split()[2]) for line in self.read(f"{time}.out").splitlines())
            # The program shares the CPU, so the number of its samples varies by chance.
            assert self.stacks(time).samples >= seconds * RATE / 2
            assert_share(self.stacks(time), lambda stack: has_chain(stack, BARE_CHAIN), least=1)


@pytest.fixture(scope="module")
def daemon(guest):
    return Run(guest["daemon"])


@pytest.mark.parametrize("act", ACTS)
def test_another_users_program_is_unharmed(daemon, act):
    daemon.assert_good_program_unharmed(act)


def test_daemon_stays_healthy_and_keeps_writing(daemon):
    assert {line.split()[1] for line in daemon.read("watch").splitlines()} == {"200"}
    assert max(profile.duration for profile in daemon.store.profiles) < 2 * INTERVAL
    assert not re.search("ended by|crashed|Too many open files", daemon.read("log"))


def test_daemon_stays_within_its_bounds(daemon):
    assert int(daemon.read("memory")) < MEMORY
    descriptors = [int(line.split()[2]) for line in daemon.read("watch").splitlines()]
    assert max(descriptors) < OPEN_FILES / 2


def test_daemon_accounts_for_every_sample(daemon):
    account = daemon.store.account(daemon.read("log"))
    served = metrics_account(parse_metrics(daemon.read("metrics")))
    assert served.lost == account.lost == 0
    assert 0 < served.written <= served.taken <= account.taken


def test_file_systems_did_hang(daemon):
    assert "maps blocked" in daemon.read("blocked_maps.out")
    for act in HANGS.keys() - {"fuse_stops"}:
        assert "unanswered" in daemon.read(f"{act}.out"), act


@pytest.mark.parametrize("act, function, reason", [
    ("looping_cfi", "endless_expression", "bad-unwind-info"),
    ("looping_cfi", "own_caller", "no-progress"),
    ("oversized_cfi", "oversized", "bad-unwind-info")])
def test_awkward_cfi_gives_its_reason(daemon, act, function, reason):
    assert_share(daemon.stacks(act).through(function), lambda stack: is_truncated_part(
        stack, [*[function] * 100, "spin"]) and stack.labels["unwind"] == reason, least=1)


def test_enormous_cfi_gives_no_wrong_stack(daemon):
    chain = [*BARE_MAIN, "through", *["enormous"] * 1001, "spin"]
    assert_share(daemon.stacks("enormous_cfi"), lambda stack: has_chain(stack, chain)
                 or is_truncated_part(stack, chain)
                 or stack.user_names == ["[truncated: over-budget]"], least=1)


def test_forged_build_id_gives_no_other_programs_names(daemon):
    assert_share(daemon.stacks("forged_build_ids"),
                 lambda stack: has_chain(stack, twin_chain("omega", BARE_MAIN)), least=1)


def test_paths_reveal_only_what_their_user_can_read(daemon):
    """Four programs each point to a file in another way: by a debug link, a .dwo, a dwz file or a
    JIT map.
    """
    def contents(file):
        return gzip.decompress(file.read_bytes()) if file.suffix == ".gz" else file.read_bytes()

    for stacks in (daemon.stacks("readable_links").through(PUBLIC),
                   daemon.stacks("symbolic_links"), daemon.stacks("hard_links")):
        assert len({stack.labels["pid"] for stack in stacks}) == 4
    assert_share(daemon.stacks("claimed_owner"), lambda stack: stack.labels["unwind"] == "complete")
    assert not [file.name for file in daemon.folder.rglob("*")
                if file.is_file() and SECRET.encode() in contents(file)]


@pytest.mark.parametrize("act", RECORDED)
def test_record_ends_while_a_file_system_hangs(guest, act):
    Run(guest["record"]).assert_good_program_unharmed(act)
    recording_account(guest["record"])


def test_throttling_is_counted(guest):
    run = Run(guest["throttled"])
    stored = run.store.account(run.read("log"))
    served = metrics_account(parse_metrics(run.read("metrics")))
    # The daemon goes on sampling after the metrics were fetched.
    assert 0 < served.throttles <= stored.throttles
    assert recording_account(run.recording).throttles > 0
    for stacks in run.working, spinning(run.recording):
        assert 0 < stacks.samples < 0.5 * run.recording.seconds_worked() * THROTTLED_RATE
        assert_share(stacks, lambda stack: has_chain(stack, BARE_CHAIN), least=1)
