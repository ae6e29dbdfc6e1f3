"""Measures the service beside other eBPF profilers. docs/benchmarks.md gives the method."""

import json
import os
import shutil
from datetime import datetime, timezone
from pathlib import Path

from harness.build import output_of
from harness.daemon import certificate
from harness.guest import RUN
from harness.jdks import compile_java
from harness.language_programs import TOMCAT
from harness.otlp import OFFICIAL, schema_of
from harness.paths import UNSPOOL, WORKLOADS
from harness.profile import Profile, message_class
from section import print_table

RATE = 19
CLASS_PATH = f"{TOMCAT}:classes"
PACKAGES = ["apache2-utils", "gunicorn", "libtomcat10-embed-java", "libtomcat10-java",
            "openjdk-17-jre-headless", "python3-flask", "python3-grpcio", "xz-utils"]
NAMES = {"unspool": "unspool", "otel": "OpenTelemetry", "lightswitch": "lightswitch"}
PATH_VARIABLES = {"otel": "UNSPOOL_OTEL_PROFILER", "lightswitch": "UNSPOOL_LIGHTSWITCH"}


def our_samples(results, start, end):
    """Yields the pid, whether the stack is whole, and a count."""
    since, until = (datetime.fromtimestamp(at, timezone.utc).isoformat(timespec="milliseconds")
                    for at in (start, end))
    output_of(UNSPOOL, "report", "--since", since, "--until", until, "-o", results / "part.pb.gz",
              results / "store")
    for stack in Profile(results / "part.pb.gz").stacks:
        yield stack.labels["pid"], stack.labels["unwind"] == "complete", stack.count


def otel_samples(results, start, end):
    """That profiler ends a stack that it cannot finish with a frame of the type abort-marker."""
    for path in results.glob("*.otlp"):
        request = schema_of(OFFICIAL).Request.FromString(path.read_bytes())
        tables = request.dictionary
        aborts = {number for number, location in enumerate(tables.location_table)
                  if any(tables.attribute_table[index].value.string_value == "abort-marker"
                         for index in location.attribute_indices)}
        for owner in request.resource_profiles:
            pid, = (pair.value.int_value for pair in owner.resource.attributes
                    if "process.pid" in (pair.key, tables.string_table[pair.key_strindex]))
            for sample in (sample for scope in owner.scope_profiles for profile in scope.profiles
                           for sample in profile.samples):
                yield (pid,
                       aborts.isdisjoint(tables.stack_table[sample.stack_index].location_indices),
                       sum(start <= at / 1e9 < end for at in sample.timestamps_unix_nano))


def lightswitch_samples(results, start, end):
    """Its samples have no times, so those of a request count at the time when that was made."""
    for path in results.glob("*.pprof"):
        profile = message_class().FromString(path.read_bytes())
        text = profile.string_table
        marks = {mapping.id for mapping in profile.mapping
                 if text[mapping.filename] == "lightswitch-unwinder-errors"}
        errors = {location.id for location in profile.location if location.mapping_id in marks}
        for sample in profile.sample if start <= profile.time_nanos / 1e9 < end else []:
            yield (next((label.num for label in sample.label if text[label.key] == "pid"), 0),
                   errors.isdisjoint(sample.location_id), sample.value[0])


def column(costs, samples_between):
    mixed = list(samples_between(costs["start"], costs["end"]))
    later = list(samples_between(costs["end"], costs["end"] + 3600))
    total, cpu = sum(count for _, _, count in mixed), costs["own"] + costs["bpf"]

    def without_whole_stack(runs):
        seconds = dict(runs)
        seen = sum(count for pid, is_whole, count in later if is_whole and pid in seconds)
        return f"{1e3 * (sum(seconds.values()) - seen / RATE) / len(seconds):.0f}"

    return {
        "CPU until settled, ms": f"{1e3 * costs['start_up']:.0f}",
        "Own CPU, ms": f"{1e3 * costs['own']:.0f}",
        "CPU in BPF, ms": f"{1e3 * costs['bpf']:.0f}",
        "Both, of the CPU watched": f"{cpu / (costs['busy'] - cpu):.2%}",
        "Peak anonymous MB": f"{costs['resident'][0] / 1e6:.1f}",
        "The same with mapped files": f"{costs['resident'][1] / 1e6:.1f}",
        "BPF maps, MB": f"{costs['maps'] / 1e6:.1f}",
        "Samples, of those due": f"{total / RATE / costs['busy']:.0%}",
        "Whole stacks": f"{sum(count for _, is_whole, count in mixed if is_whole) / total:.2%}",
        "A new program: ms without a whole stack": without_whole_stack(costs["native"]),
        "A new Python process: the same": without_whole_stack(costs["python"]),
    }


def copy_mix(folder):
    """Puts what service_mix.py needs into the folder, and returns its paths."""
    return [shutil.copy(WORKLOADS / "python/shop.py", folder),
            shutil.copytree(compile_java([WORKLOADS / "servlet/Shop.java"], "-cp", TOMCAT),
                            folder / "classes")]


def compare(options, folder):
    profilers = ["unspool"]
    files = [*map(Path(__file__).with_name, ["peers_guest.py", "service_mix.py"]),
             *copy_mix(folder), certificate(folder)[0].rename(folder / "roots.pem")]
    for name, variable in PATH_VARIABLES.items():
        if path := os.environ.get(variable):
            profilers.append(name)
            files.append(shutil.copy(path, folder / name))
        else:
            print(f"{NAMES[name]} is skipped: {variable} does not name its program")
    output_of(RUN, "x86_64", "--icount", 1, "--memory", 4096, "--timeout", 3600,
              *(f"--package={package}" for package in PACKAGES),
              *(f"--copy={file}" for file in files), "--fetch", "results", "--into", folder,
              "--", "python3", "peers_guest.py", CLASS_PATH, *profilers)
    print_results(folder / "results")


def print_results(results):
    readers = {"unspool": our_samples, "otel": otel_samples, "lightswitch": lightswitch_samples}
    columns = {NAMES[name]: column(costs, lambda *times: readers[name](results, *times))
               for name, costs in json.loads((results / "costs").read_text()).items()}
    print_table(f"A minute of mixed services at {RATE} Hz, in a guest", ["Measure", *columns],
                [[row, *(cells[row] for cells in columns.values())] for row in columns["unspool"]])
