"""Measures how many of unspool's stacks are whole, and why the rest are not."""

import collections

import measure
from harness.checks import TRUNCATED
from harness.programs import reaches_root
from profilers import Unspool
from section import ALL_PROGRAMS, commands, print_table, whole_share


def reasons_for_the_rest(stacks):
    reasons = collections.Counter()
    for names, count in stacks.items():
        if not reaches_root(names):
            marker = TRUNCATED.fullmatch(names[0])
            reasons[marker[1] if marker else f"root is {names[0]}"] += count
    return ", ".join(f"{reason}: {count}" for reason, count in reasons.most_common()) or "none"


def survey(options, folder):
    rows = []
    for program, command in commands(options, folder, ALL_PROGRAMS).items():
        stacks = measure.profiled(Unspool(), command, options.rate).stacks
        rows.append([program, stacks.total(), whole_share(stacks), reasons_for_the_rest(stacks)])
    print_table(f"unspool's whole stacks at {options.rate} Hz",
                ["Program", "Samples", "Whole stacks", "The rest, in samples"], rows)
