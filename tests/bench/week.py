"""Measures the size of times, and queries of a week. docs/benchmarks.md gives the method."""

import collections
import gzip
import json
import random
import re
import statistics
import sys
import time

from harness.build import output_of
from harness.daemon import Daemon, held
from harness.paths import UNSPOOL
from harness.processes import proc_text
from harness.profile import message_class
from harness.recording import Lab
from harness.reporting import report, store_name, times_field
from harness.waits import waits
from section import ALL_PROGRAMS, print_table

PROGRAMS = ["clang++", "python3", "go", "node", "perl", "g++"]
CPUS, RATE, MINUTES = 16, 19, 7 * 24 * 60
DIFFERENT_MINUTES, PROCESSES_A_MINUTE, NEW_STACKS = 60, 500, 0.1
PERIOD = 10**9 // RATE


def read(path):
    return message_class().FromString(gzip.decompress(path.read_bytes()))


def recording(folder, name, command, *flags):
    path = folder / f"{name}.pb.gz"
    output_of(UNSPOOL, "record", *flags, "-o", path, "--", *command, cwd=folder)
    return path


def size_of_times(path):
    """Returns the samples, the file's size, and the bytes that each sample's time takes in it."""
    message = read(path)
    whole = len(gzip.compress(message.SerializeToString(), 1))
    # Only the field at the top is dropped. A function has one of unspool's own too.
    plain = message_class()()
    for field, value in message.ListFields():
        if field.label == field.LABEL_REPEATED:
            getattr(plain, field.name).extend(value)
    added = whole - len(gzip.compress(plain.SerializeToString(), 1))
    samples = sum(sample.value[0] for sample in message.sample)
    return [samples, f"{path.stat().st_size / 1000:.0f}", f"{added / samples:.2f}"]


def sizes(options, folder):
    rows = []
    for name, flags in [("python3", ["-F99"]), ("python3", ["-F999"]), ("clang++", ["-F999"]),
                        ("make", ["-F19"]), ("make", ["-F999"]), ("make", ["-F999", "--wall"])]:
        path = recording(folder, "sized", ALL_PROGRAMS[name](folder, 10), *flags)
        rows.append([name, " ".join(flags), *size_of_times(path)])
    path = recording(folder, "sized", waits("mixture", 100000, 0.1), "-F999", "--wall")
    rows.append(["short sleeps", "-F999 --wall", *size_of_times(path)])
    print_table("The times of samples in a file (target: 3 bytes a sample)",
                ["Program", "Options", "Samples", "File, kB", "Bytes for a time"], rows)


class Host:
    """Makes the minutes of a busy host from real samples of several programs."""

    def __init__(self, folder):
        self.folder, self.rng = folder, random.Random(1)
        paths = [recording(folder, name, ALL_PROGRAMS[name](folder, 10), "-F999", "--no-lines")
                 for name in PROGRAMS]
        report(*paths, "-o", folder / "pool.pb.gz")
        self.pool = read(folder / "pool.pb.gz")
        self.pool.DiscardUnknownFields()
        self.text = {text: index for index, text in enumerate(self.pool.string_table)}
        self.samples, self.callers = [], collections.defaultdict(list)
        for sample in self.pool.sample:
            comm = next(label.str for label in sample.label if label.key == self.text["comm"])
            stack = tuple(sample.location_id)
            self.samples += [(comm, stack)] * sample.value[0]
            for depth, location in enumerate(stack):
                self.callers[location].append(stack[depth:])
        for field in "sample", "comment", "time_nanos":
            self.pool.ClearField(field)
        self.pool.period, self.pool.duration_nanos = PERIOD, 60 * 10**9

    def string(self, text):
        if text not in self.text:
            self.text[text] = len(self.pool.string_table)
            self.pool.string_table.append(text)
        return self.text[text]

    def sample(self):
        """A tenth of the stacks get other callers from some frame on, as in a longer run."""
        comm, stack = self.rng.choice(self.samples)
        if self.rng.random() < NEW_STACKS:
            depth = self.rng.randrange(len(stack))
            stack = stack[:depth] + self.rng.choice(self.callers[stack[depth]])
        return comm, stack, self.rng.randrange(PROCESSES_A_MINUTE)

    def minute(self, number):
        """Returns a gzipped profile without a date, as unspool writes it."""
        records, times = {}, []
        self.pool.ClearField("sample")
        for tick in range(CPUS * RATE * 60):
            comm, stack, process = key = self.sample()
            if key not in records:
                records[key] = len(records)
                record = self.pool.sample.add(location_id=stack, value=[0, 0])
                unit = f"{self.pool.string_table[comm]}@{process % 4}.service"
                for name in "pid", "tid":
                    record.label.add(key=self.text[name], num=number * PROCESSES_A_MINUTE + process)
                for name, value in [("comm", comm), ("thread", comm), ("unit", self.string(unit)),
                                    ("cgroup", self.string(f"/system.slice/{unit}")),
                                    ("unwind", self.string("complete"))]:
                    record.label.add(key=self.string(name), str=value)
            values = self.pool.sample[records[key]].value
            values[:] = values[0] + 1, values[1] + PERIOD
            times.append((tick * 1000 // (CPUS * RATE), records[key], (0, 1, PERIOD)))
        # The filter makes `report` leave out the locations that this minute lacks.
        report("-", "--comm=*", "-o", self.folder / "minute.pb.gz",
               stdin=self.pool.SerializeToString() + times_field(times))
        return (self.folder / "minute.pb.gz").read_bytes()


def store_fill(folder, end):
    """A file's date is a gzip member of its own, so that a minute can be used more than once."""
    host, store = Host(folder), folder / "store"
    minutes = [host.minute(number) for number in range(DIFFERENT_MINUTES)]
    store.mkdir()
    for number in range(MINUTES):
        start = end - 60 * (MINUTES - number)
        date = gzip.compress(message_class()(time_nanos=start * 10**9).SerializeToString())
        (store / store_name(start)).write_bytes(date + minutes[number % len(minutes)])


def summaries_await(daemon):
    """Returns the CPU-seconds that the server took to make the summaries of the whole store."""
    used = None
    while used != (used := proc_text(daemon.child("unspool-server"), "stat").split()[13:15]):
        time.sleep(3)
    return sum(map(int, used)) / 100


def timed(daemon, paths, check):
    """Returns the median and the most seconds of the queries, and the server's peak MB."""
    server, seconds = daemon.child("unspool-server"), []
    with open(f"/proc/{server}/clear_refs", "w") as file:
        file.write("5")
    for path in paths:
        start = time.monotonic()
        answer = daemon.get(path)
        seconds.append(time.monotonic() - start)
        assert answer.status == 200 and check(answer.body), answer.body[:200]
    peak = int(re.search(r"VmHWM:\s*(\d+)", proc_text(server, "status"))[1]) / 1000
    return [f"{statistics.median(seconds):.2f}", f"{max(seconds):.2f}", f"{peak:.0f}"]


def queries_measure(options, folder, end):
    lab, rng, start = Lab(folder), random.Random(2), end - 60 * MINUTES
    week = f"since={start}&until={end}"
    hours = [f"/?since={at}&until={at + 3600}"
             for at in (rng.randrange(start, end - 3600) for _ in range(20))]

    def is_page(body):
        return b'"stackCount":0' not in body

    def has_all_time(body):
        chart = json.loads(body)
        total = sum(sum(series["cpu"]) for series in chart["series"]) + sum(chart["others"])
        return abs(total / (MINUTES * 60000 * CPUS) - 1) < 1e-4

    try:
        daemon = Daemon(lab, held(lab, "true"), frequency=RATE, max_age="30d", max_size="100G")
        cpu = summaries_await(daemon)
        rows = [[name, target, *timed(daemon, paths, check)] for name, target, paths, check in [
            ("The week's overview", "1 s", [f"/activity?{week}"] * options.repeat, has_all_time),
            ("An hour's flame graph", "1 s", hours, is_page),
            ("The week's flame graph", "10 s, 300 MB", [f"/?{week}"] * options.repeat, is_page),
            ("A minute's flame graph", "", [f"/?since={end - 90}&until={end - 30}"] * 3, is_page)]]
    finally:
        lab.close()
    profiles, summaries = (sum(file.stat().st_size for file in daemon.store.glob(pattern)) / 1e6
                           for pattern in ("*.pb.gz", ".summary-*"))
    print_table(f"A week of {CPUS} busy CPUs: {profiles:.0f} MB of profiles, and "
                f"{summaries:.0f} MB of summaries that took {cpu:.0f} CPU-seconds to make",
                ["Query", "Target", "Seconds", "Most seconds", "Peak MB"], rows)


def queries(options, folder):
    print("Making a week of profiles", file=sys.stderr)
    end = int(time.time()) // 60 * 60 - 60
    store_fill(folder, end)
    queries_measure(options, folder, end)
