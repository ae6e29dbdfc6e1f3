"""Compares `report` with `go tool pprof`, on profiles from unspool and from Go's runtime."""

import collections
import gzip
import re

import pytest

from harness.build import output_of
from harness.profile import KERNEL, Profile, message_class
from harness.reporting import Builder, folded, report, top_rows

PPROF_ROW = re.compile(r"^ *(-?\d+) +(\S+)% +\S+% +(-?\d+) +(\S+)%  (.*?)(?: \(\S*inline\))?$",
                       re.M)
QUALIFIER = re.compile(r"(?<=\S) \[[^]]*\]$")


def pprof_top(*arguments, sample_type="samples"):
    return output_of("go", "tool", "pprof", "-top", "-symbolize=none", "-nodefraction=0",
                     "-nodecount=0", f"-sample_index={sample_type}", *arguments)


def pprof_rows(*arguments, sample_type="samples"):
    text = pprof_top(*arguments, sample_type=sample_type)
    return {name: (int(own), float(own_share), int(total), float(total_share))
            for own, own_share, total, total_share, name in PPROF_ROW.findall(text)}


def assert_same(ours, theirs, sample_type="samples"):
    """Compares the tables that the two tools print for these arguments.

    pprof prints shares without a sign and with only two digits below 1%, and rounds 99.95% up to
    100%. So shares are compared within a margin.
    """
    expected = pprof_rows(*theirs, sample_type=sample_type)
    rows = top_rows(report("--interpreter-frames", "--sample-type", sample_type, *ours))
    assert expected
    # pprof has one row for all functions of a name. Their own samples add up to that row's, while
    # their totals may overlap.
    parts = collections.defaultdict(list)
    for name in [name for name in rows if name not in expected and QUALIFIER.search(name)]:
        parts[QUALIFIER.sub("", name)].append(rows.pop(name))
    for name, own in parts.items():
        own += [rows.pop(name)] if name in rows else []
        assert sum(int(row.self) for row in own) == expected.pop(name, [0])[0], name
    assert ({name: (int(row.self), int(row.total)) for name, row in rows.items()}
            == {name: (row[0], row[2]) for name, row in expected.items()})
    for name, row in rows.items():
        assert ((abs(row.self_share), abs(row.total_share))
                == pytest.approx(expected[name][1::2], abs=0.051)), name


@pytest.fixture(params=["own", "go"])
def real(request):
    """Two profiles, a pattern that selects a part of each, and a label that some samples have."""
    if request.param == "own":
        return *request.getfixturevalue("own_profiles"), "(?i)^_?pyobject|libc", "comm=python3"
    return *request.getfixturevalue("go_profiles")["cpu"], r"sort\.\w+|proc\.go", "phase=sort"


def test_top(real):
    assert_same([real[0]], [real[0]])


def test_merge(real):
    assert_same(real[:2], real[:2])


@pytest.mark.parametrize("flag", ["focus", "ignore"])
def test_focus_and_ignore(real, flag):
    pattern = real[2] if flag == "focus" else r"^(_PyEval_Vector|main\.fibonacci)$|json"
    assert_same([f"--{flag}", pattern, real[0]], [f"-{flag}={pattern}", real[0]])


@pytest.mark.parametrize("flag", ["show", "hide"])
def test_show_and_hide(real, flag):
    assert_same([f"--{flag}", real[2], real[0]], [f"-{flag}={real[2]}", real[0]])
    assert_same([f"--{flag}", real[2], "--base", *real[:2]],
                [f"-{flag}={real[2]}", "-diff_base", *real[:2]])


@pytest.mark.parametrize("options", [
    "show=inner", "show=outer", "show=middle|main", "hide=inner", "hide=outer", "hide=middle",
    "hide=^(outer|middle|inner)$", "hide=main|alone", "show=b.h", "hide=b.h", "show=/bin/app",
    "hide=/bin/app", "hide=libc", "hide=nothing", "hide=(0x)", "show=a.c hide=outer",
    "focus=inner hide=inner", "focus=(inner) show=main", "ignore=read show=main|alone",
    "hide=malloc"])
def test_show_and_hide_keep_the_same_frames(options, tmp_path):
    """The profile has inlined calls, a bare address, an empty stack and frames to drop."""
    inlined = ("outer@a.c:1", "middle@b.h:2", "inner@b.h:3")
    builder = Builder()
    library = builder.message.mapping[1]
    library.filename = builder.string("/lib/libc.so")
    library.memory_start, library.memory_limit = 1 << 32, 2 << 32
    builder.add(["main@a.c:9", inlined], 1).add([inlined, "sys_read"], 2).add(["alone"], 4)
    builder.add([], 8).add(["main@a.c:9", "bare"], 16).add(["bare"], 32)
    builder.add(["main@a.c:9", "malloc", "grow"], 64)
    del builder.message.location[builder.location("bare") - 1].line[:]
    builder.message.drop_frames = builder.string("malloc")
    path = builder.save(tmp_path / "all.pb.gz")
    ours, theirs = ([dashes + option for option in options.split()] for dashes in ("--", "-"))
    report(*ours, path, "-o", tmp_path / "ours.pb.gz")
    output_of("go", "tool", "pprof", "-symbolize=none", "-proto", *theirs, "-output",
              tmp_path / "theirs.pb.gz", path)
    assert content(tmp_path / "ours.pb.gz")[0] == content(tmp_path / "theirs.pb.gz")[0] != {}
    assert folded(*ours, path) == folded(tmp_path / "theirs.pb.gz")


def test_samples_that_lose_every_frame_still_count_in_the_whole(shop):
    assert_same(["--show=parse", shop], ["-show=parse", shop])
    assert_same(["--show=parse", "--relative", shop],
                ["-show=parse", "-relative_percentages", shop])


def test_label_and_relative_shares(real):
    assert_same(["--label", real[3], "--relative", real[0]],
                [f"-tagfocus={real[3]}", "-relative_percentages", real[0]])


def test_base(real):
    assert_same(["--base", *real[:2]], ["-diff_base", *real[:2]])


def test_base_with_a_filter(real):
    assert_same(["--focus", real[2], "--base", *real[:2]],
                [f"-focus={real[2]}", "-diff_base", *real[:2]])


def test_pprof_reads_our_difference_as_its_own(real, tmp_path):
    report("--base", *real[:2], "-o", tmp_path / "difference.pb.gz")
    assert pprof_rows(tmp_path / "difference.pb.gz") == pprof_rows("-diff_base", *real[:2])


def test_normalized_base(real):
    """Values are compared in nanoseconds, where pprof's rounding of each sample does not show."""
    text = output_of("go", "tool", "pprof", "-top", "-symbolize=none", "-nodefraction=0",
                     "-unit=ns", "-normalize", "-diff_base", *real[:2])
    theirs = re.findall(r"^ *(-?\d+)(?:ns)? .*%  (.*?)(?: \(\S*inline\))?$", text, re.M)
    ours = collections.Counter()
    for stack, value in folded("--sample-type=cpu", "--normalize", "--base", *real[:2]).items():
        ours[QUALIFIER.sub("", stack.split(";")[-1])] += value
    assert theirs and ours.total() == 0
    for own, name in theirs:
        assert ours[name] == pytest.approx(int(own), abs=2000), name


def test_lines(go_profiles):
    assert_same(["--by=line", *go_profiles["cpu"]], ["-lines", *go_profiles["cpu"]])


def test_files(go_profiles):
    """Newer versions of pprof give some files several rows, whose totals overlap."""
    rows = collections.defaultdict(list)
    for own, _, total, _, name in PPROF_ROW.findall(pprof_top("-files", *go_profiles["cpu"])):
        rows[name].append((int(own), int(total)))
    ours = top_rows(report("--sample-type=samples", "--by=file", *go_profiles["cpu"]))
    assert rows and ours.keys() == rows.keys()
    for name, parts in rows.items():
        owns, totals = zip(*parts)
        assert int(ours[name].self) == sum(owns), name
        assert max(totals) <= int(ours[name].total) <= sum(totals), name


@pytest.mark.parametrize("sample_type", ["alloc_objects", "inuse_objects"])
def test_heap_profile(go_profiles, sample_type):
    assert_same(go_profiles["heap"], go_profiles["heap"], sample_type)


def test_frames_that_the_producer_drops(tmp_path):
    builder = (Builder().add(["main", "malloc(unsigned long)", "grow"], 1)
               .add(["main", ("work", "free", "inner"), "below"], 2)
               .add(["main", "free_list", "walk"], 4)
               .add(["malloc", "free", "main", "(anonymous namespace)::trap(int)", "x"], 8))
    builder.message.drop_frames = builder.string(r"malloc|free.*|\(anonymous namespace\)::trap")
    builder.message.keep_frames = builder.string("free_list")
    path = builder.save(tmp_path / "drop.pb.gz")
    assert_same([path], [path])
    assert folded(path) == {"main": 1, "main;work": 2, "main;free_list;walk": 4,
                            "malloc;free;main": 8}


def content(path):
    """Returns every field of a file, with each id and index replaced by what it stands for."""
    profile = message_class().FromString(gzip.decompress(path.read_bytes()))
    tables = {f"{name}_id": {entry.id: entry for entry in getattr(profile, name)}
              for name in ("mapping", "location", "function")}
    strings = {"type", "unit", "key", "str", "num_unit", "filename", "build_id", "name", "comment",
               "system_name", "drop_frames", "keep_frames", "default_sample_type"}

    def resolve(name, value):
        if name in tables:
            return fields(tables[name][value])
        if hasattr(value, "ListFields"):
            return fields(value)
        return profile.string_table[value] if name in strings else value

    def fields(message, but=("id",)):
        return tuple((field.name, tuple(resolve(field.name, item) for item in value)
                      if field.label == field.LABEL_REPEATED else resolve(field.name, value))
                     for field, value in message.ListFields() if field.name not in but)

    samples = {}
    for sample in profile.sample:
        before = samples.get(fields(sample, ["value"]), [0] * len(sample.value))
        samples[fields(sample, ["value"])] = [a + b for a, b in zip(before, sample.value)]
    return (samples, fields(profile, ["sample", "location", "function", "string_table"]),
            set(map(fields, profile.location)), set(map(fields, profile.function)))


def test_real_profiles_are_written_back_whole(own_profiles, go_profiles, tmp_path):
    for path in own_profiles[0], go_profiles["cpu"][0], go_profiles["heap"][0]:
        report(path, "-o", tmp_path / "copy.pb.gz")
        assert content(tmp_path / "copy.pb.gz") == content(path)


def test_every_field_is_written_back(tmp_path):
    builder = Builder(["a/b", "c/d"], start=5).add([], [1, -2]).add(["f@f.c:3"], [0, 0], n=-7)
    builder.add([("outer@a.c:1", "inner@b.h:2")], [2**62, -2**63], text="x")
    message, string = builder.message, builder.string
    message.location.add(id=2**63, address=5, is_folded=True)
    message.sample.add(location_id=[2**63], value=[3, 4]).label.add(key=1, num=8, num_unit=2)
    message.sample[-1].label.add(key=1, num=9)
    message.function.add(id=77, name=string("unused"), system_name=string("_Z1"), start_line=-1)
    message.location[0].line[0].line = -1
    message.mapping.add(id=9, file_offset=4096, build_id=string("ab"), has_filenames=True,
                        has_line_numbers=True, has_inline_frames=True)
    message.drop_frames, message.keep_frames = string("inner"), string("x")
    message.default_sample_type = string("a")
    message.comment.extend([string("twice")] * 2)
    # Debian's schema is older than doc_url, field 15.
    doc_url = bytes([15 << 3, string("https://example.org/")])
    (tmp_path / "all.pb.gz").write_bytes(gzip.compress(builder.bytes() + doc_url))

    report(tmp_path / "all.pb.gz", "-o", tmp_path / "copy.pb.gz")
    assert content(tmp_path / "copy.pb.gz") == content(tmp_path / "all.pb.gz")
    copy = message_class().FromString(gzip.decompress((tmp_path / "copy.pb.gz").read_bytes()))
    assert copy.SerializeToString().endswith(
        bytes([15 << 3, list(copy.string_table).index("https://example.org/")]))


def test_merging_moves_a_program_to_one_address(tmp_path):
    runs = [Builder(load_address=0x10000 << run, start=500 - run).add(["main", "work"], 3, pid=1)
            .save(tmp_path / f"{run}.pb.gz") for run in range(3)]
    report(*runs, "-o", tmp_path / "sum.pb.gz")
    merged = Profile(tmp_path / "sum.pb.gz")
    assert [stack.count for stack in merged.stacks] == [9]
    assert (len(merged.mappings), merged.start, merged.duration) == (2, 498, 180)


def merged_by_both(files, folder):
    """Returns the merge that `report` writes, and the one that pprof writes."""
    report(*files, "-o", folder / "ours.pb.gz")
    output_of("go", "tool", "pprof", "-symbolize=none", "-proto", "-output",
              folder / "theirs.pb.gz", *files)
    return Profile(folder / "ours.pb.gz"), Profile(folder / "theirs.pb.gz")


def test_a_mapping_of_another_size_is_not_moved(tmp_path):
    """Without a build id, only its size tells that a mapping holds another build."""
    runs = []
    for run, more in enumerate([0, 1 << 20, 0, 1 << 20]):
        builder = Builder(load_address=0x4000000 << run).add(["main", "work"], 1 << run)
        builder.message.mapping[0].memory_limit += more
        runs.append(builder.save(tmp_path / f"{run}.pb.gz"))
    ours, theirs = ({stack.frames[-1].address: stack.count for stack in merged.stacks}
                    for merged in merged_by_both(runs, tmp_path))
    assert ours == theirs == {0x4000010: 1 + 4, 0x8000010: 2 + 8}


def test_real_recordings_merge_to_one_location_for_each_kernel_address(lab):
    """The runs sample different kernel addresses, which must not give them different mappings."""
    runs = [lab.record("-o", f"{run}.pb.gz", "--", "dd", "if=/dev/urandom", "of=/dev/null", "bs=4k",
                       f"count={5000 << run}", output=f"{run}.pb.gz").path for run in range(3)]
    ours, theirs = ({frame for stack in merged.stacks for frame in stack.frames
                     if frame.path == KERNEL} for merged in merged_by_both(runs, lab.folder))
    assert ours == theirs
    assert len(ours) == len({(frame.address, frame.name) for frame in ours}) > 0
