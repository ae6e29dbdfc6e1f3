"""Measures where unspool's own CPU time goes, by profiling it with a second unspool."""

import collections
import contextlib
import re
import sys
from statistics import median

import measure
from harness.daemon import held
from harness.paths import UNSPOOL
from harness.profile import Profile
from harness.recording import Lab
from profilers import Unspool
from section import ALL_PROGRAMS, print_table

CASES = [("python3", 999), ("clang++", 999), ("xz", 999), ("python3", 4999)]
OBSERVER_RATE = 9973
START, FILES, RING, UNWINDING, TALLY, NAMING, WRITING, TEARDOWN, OTHER = STAGES = [
    "Process start and BPF load", "Mappings and files", "Waking and ring", "Unwinding", "Tally",
    "Naming", "Writing", "Teardown", "Other"]
# A stack belongs to the stage of the first rule that matches the function or the source file of any
# of its frames.
RULES = [(stage, re.compile(pattern)) for stage, pattern in [
    (TEARDOWN, r"do_exit|exit|pipeline_close|session_close|profile_free"),
    (WRITING, r"profile_save|summary_print"),
    (NAMING, r"window_profile|.*daemon/symbols/dwarf_worker\w*\.c"),
    (FILES, r"image_load|process_table_apply|live_processes_(sweep|recover)|targets_watch"
            r"|.*/io_helper\.c"),
    (START, r"(record|session)_open|pipeline_start|_dl_start\w*|bprm_execve|\w+_options_parse"),
    (UNWINDING, r"unwind"),
    (TALLY, r".*daemon/record/(tally|stack_table)\.c"),
    (FILES, r"cpu_events_read|.*daemon/(process|binary)/(?!budget)\w+\.c"),
    (RING, r"session_run|start_thread"),
]]


def stage_of(stack):
    words = {word for frame in stack.frames
             for word in (frame.name.partition(".")[0], frame.source)}
    return next((stage for stage, rule in RULES if any(map(rule.fullmatch, words))), OTHER)


def observe(command, rate, *flags):
    """Returns the stacks of unspool and those of the workload.

    The observed unspool attaches to the workload, so that the observer does not follow the workload
    too.
    """
    with measure.scratch() as folder, contextlib.closing(Lab(folder)) as lab:
        target = held(lab, *command)
        observer = [UNSPOOL, "record", "-F", OBSERVER_RATE, "-o", "observed.pb.gz", "--",
                    UNSPOOL, "record", "-F", rate, "--no-lines", "--no-runtimes", *flags,
                    "-p", target.pid]
        with measure.running(observer, folder) as process:
            measure.wait_until_sampling(process)
            assert target.finish()[0] == 0
        return [Profile(folder / f"{name}.pb.gz").stacks for name in ("observed", "profile")]


def column(command, rate, repeat):
    """Returns the cost of each stage.

    Being observed costs CPU, so the observed shares are applied to the cost of unobserved runs.
    """
    runs, seen = [], collections.Counter()
    for _ in range(repeat):
        runs.append(measure.profiled(Unspool(), command, rate))
        seen += observe(command, rate)[0].tally(stage_of)
    own = median(run.own_cpu for run in runs) * 1e3
    shares = [seen[stage] / seen.total() for stage in STAGES]
    return [*(f"{share * own:.1f} ({share:.0%})" for share in shares), f"{own:.1f}",
            f"{seen.total() / repeat / OBSERVER_RATE * 1e3:.1f}",
            median(run.stacks.total() for run in runs)]


def break_down(options, folder):
    columns = [[*STAGES, "All", "All, while observed", "Samples"]]
    for name, rate in CASES:
        print(f"Measuring {name} at {rate} Hz", file=sys.stderr)
        columns.append(column(ALL_PROGRAMS[name](folder, options.size), rate, options.repeat))
    print_table(f"unspool's own CPU by stage, in ms, over {options.repeat} runs",
                ["Stage", *(f"{name}, {rate} Hz" for name, rate in CASES)], zip(*columns))
