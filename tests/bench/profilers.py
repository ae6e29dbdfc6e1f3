"""The profilers that are compared, and how each gets from a command to a named profile.

steps() returns the commands that are measured, which run one after another in one folder. stacks()
then reads what they left there, as counts of tuples of names from root to leaf. Its time is not
measured.
"""

import collections
import gzip
import json
import re
import shutil

from harness.build import cached, output_of
from harness.paths import CACHE, UNSPOOL
from harness.profile import Profile
from harness.recording import in_private_mounts
from harness.release import NO_HISTORY, has_release, released_file


class Unavailable(Exception):
    pass


class Unspool:
    name = "unspool"
    prefix = []
    program = UNSPOOL
    # The other profilers show only native frames, so the same work is compared.
    native_only = ["--no-runtimes"]

    def __init__(self, lines=False, more=()):
        self.flags = [*self.native_only, *([] if lines else ["--no-lines"]), *more]

    def steps(self, command, rate):
        return [[self.program, "record", "-F", rate, *self.flags, "--", *command]]

    def attach(self, pid, rate):
        return [self.program, "record", "-F", rate, *self.flags, "-p", pid]

    def stacks(self, folder):
        return Profile(folder / "profile.pb.gz").stacks.tally(lambda stack: tuple(stack.names))


class UnspoolWithRuntimes(Unspool):
    native_only = []


class Released(Unspool):
    name = "the last release"
    native_only = []

    def __init__(self, lines=False):
        if not has_release():
            raise Unavailable(NO_HISTORY)
        super().__init__(lines)
        self.program = released_file("all", "build/unspool", "unspool")


class Perf:
    name = "perf"
    prefix = []
    method = "dwarf"

    def __init__(self, lines=False):
        self.flags = ["--inline" if lines else "--no-inline"]

    def steps(self, command, rate):
        return [["perf", "record", "--call-graph", self.method, "-e", "cpu-clock", "-F", rate,
                 "--no-buildid-cache", "--", *command],
                ["perf", "script", *self.flags]]

    def stacks(self, folder):
        samples = (folder / "stdout").read_text(errors="replace").split("\n\n")
        frame = re.compile(r"^\t *[0-9a-f]+ (.+?)(?:\+0x[0-9a-f]+)? \([^\n]*\)$", re.M)
        return collections.Counter(
            tuple(reversed(frame.findall(sample))) for sample in samples if sample.strip())


class PerfFramePointers(Perf):
    """The cost that unspool aims to match. Without frame pointers, its stacks are wrong."""
    name = "perf -g"
    method = "fp"


class Samply:
    name = "samply"

    def __init__(self):
        self.program = CACHE / "samply-0.13/bin/samply"
        if not self.program.exists():
            self.install()
        # samply refuses to start above 1, even for root. The machine's own setting stays.
        setting = cached(["paranoid"], lambda folder: (folder / "1").write_text("1\n")) / "1"
        self.prefix = in_private_mounts(
            'mount --bind "$1" /proc/sys/kernel/perf_event_paranoid; shift; exec "$@"') + [setting]

    def install(self):
        if not shutil.which("micromamba"):
            raise Unavailable("Debian lacks it, and micromamba, which fetches it, is not on PATH")
        try:
            output_of("micromamba", "create", "--yes", "--prefix", self.program.parents[1],
                      "--override-channels", "-c", "conda-forge", "samply=0.13")
        except RuntimeError as error:
            raise Unavailable(error) from None

    def steps(self, command, rate):
        return [[self.program, "record", "--save-only", "--unstable-presymbolicate", "--rate", rate,
                 "--", *command]]

    def stacks(self, folder):
        profile = json.loads(gzip.decompress((folder / "profile.json.gz").read_bytes()))
        symbols = json.loads((folder / "profile.json.syms.json").read_text())
        names = {(library["debug_name"], address):
                 symbols["string_table"][library["symbol_table"][index]["symbol"]]
                 for library in symbols["data"] for address, index in library["known_addresses"]}
        counter = collections.Counter()
        for thread in profile["threads"]:
            stacks = {None: ()}
            table = thread["stackTable"]
            for index, (prefix, frame) in enumerate(zip(table["prefix"], table["frame"])):
                name = names.get(self.place(profile, thread, frame), "[unknown]")
                stacks[index] = (*stacks[prefix], name)
            # While a thread sleeps, samply adds samples that it never took. Those used no CPU.
            samples = thread["samples"]
            counter.update(stacks[index] for index, cpu
                           in zip(samples["stack"], samples["threadCPUDelta"]) if cpu)
        return counter

    @staticmethod
    def place(profile, thread, frame):
        resource = thread["funcTable"]["resource"][thread["frameTable"]["func"][frame]]
        if resource < 0:
            return None
        library = profile["libs"][thread["resourceTable"]["lib"][resource]]
        return library["debugName"], thread["frameTable"]["address"][frame]
