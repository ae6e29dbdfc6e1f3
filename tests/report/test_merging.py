"""Tests that a merge keeps its counts, reports what is missing, and hides kernel addresses."""

import gzip
import os
import pty
import subprocess

import pytest

from harness.paths import UNSPOOL
from harness.profile import KERNEL, Profile
from harness.reporting import (Builder, folded, folded_counts, refusal, report, store_name,
                               top_rows, warned)

NOON = 1_773_489_600  # 2026-03-14 12:00 UTC


def minute(number, written, lost=0):
    """Returns a profile of one minute, with the comment in which the daemon counts samples."""
    counts = f"samples: {written + lost} taken, {written} written, {lost} lost (ring-full)"
    return (Builder(start=NOON + 60 * number).add(["main", "work"], written - 1, comm="app")
            .add(["main", "idle"], 1, comm="other").comment(counts))


def store(folder, *minutes):
    folder.mkdir()
    return [builder.save(folder / store_name(builder.message.time_nanos // 10**9))
            for builder in minutes]


@pytest.fixture
def lossy(tmp_path):
    """A store that lost 370 of 1,000 samples. Four of its five files have the same comment."""
    store(tmp_path / "store", *(minute(number, 100, 90) for number in range(4)), minute(4, 230, 10))
    return tmp_path / "store"


@pytest.mark.parametrize("flags", [[], ["--comm=app"], ["--focus=idle", "--relative"],
                                   ["--sample-type=samples"], ["--group-by=comm"]], ids=str)
def test_the_lost_share_stands_beside_the_truncated_share(lossy, flags):
    text = report(lossy, *flags)
    assert text.splitlines()[0].endswith("; 0.0% truncated; 37.0% lost")
    assert "(370 of 1000) because the ring was full\n" in text


def test_losses_survive_a_merge_of_merges(lossy, tmp_path):
    early, late, whole = (tmp_path / f"{name}.pb.gz" for name in ("early", "late", "whole"))
    report(lossy, "--until=2026-03-14 12:02", "--comm=app", "-o", early)
    report(lossy, "--since=2026-03-14 12:02", "-o", late)
    report(early, late, "-o", whole)
    assert ([comment for comment in Profile(whole).comments if "lost" in comment]
            == ["samples: 1000 taken, 630 written, 370 lost (ring-full)"])
    assert "37.0% lost" in report(whole)


def test_folded_text_reports_losses_on_stderr(lossy):
    text, warnings = warned(lossy, "--format=folded")
    assert folded_counts(text) == {"main;work": 625, "main;idle": 5}
    assert "37.0% of the samples were lost" in warnings


def test_every_kind_of_loss_is_summed(tmp_path):
    throttled = "kernel: 3 throttles, 5 mapping records lost, 7 tasks missed"
    store(tmp_path / "store", minute(0, 100, 10).comment(throttled),
          minute(2, 100, 10).comment(throttled)
          .comment("before this profile: 180 samples lost (not written)"))
    text = report(tmp_path / "store")
    assert "50.0% lost" in text and "kernel: 6 throttles, 10 mapping records lost, 14 tasks" in text
    assert "20 because the ring was full, 180 because the daemon could not store them" in text
    assert "9.1% lost" in report(tmp_path / "store", "--since=2026-03-14 12:02")


def test_each_side_of_a_difference_has_its_own_losses(tmp_path):
    old, new = store(tmp_path / "store", minute(0, 60, 40), minute(1, 100))
    text = report("--base", old, new)
    assert "; 0.0% lost\n" in text and "; 40.0% lost in the base\n" in text
    report("--base", old, new, "-o", tmp_path / "difference.pb.gz")
    assert report(tmp_path / "difference.pb.gz") == text


def test_counts_in_a_comment_do_not_wrap():
    huge = f"samples: {2**63} taken, 0 written, {2**63} lost (ring-full)"
    assert "100.0% lost" in report("-", stdin=minute(0, 2).comment(huge).comment(huge).bytes())


@pytest.mark.parametrize("damaged", [0, 2])
@pytest.mark.parametrize("damage", [lambda content: content[:-20], lambda content: b"",
                                    lambda content: bytes(len(content)), lambda content: b"a 1\n"],
                         ids=["cut off", "empty", "zeros", "text"])
def test_a_damaged_file_of_a_store_is_left_out(tmp_path, damage, damaged):
    file = store(tmp_path / "store", *(minute(number, 10) for number in range(3)))[damaged]
    file.write_bytes(damage(file.read_bytes()))
    text, warnings = warned(file.parent)
    assert " in 20 samples" in text and "copy" not in warnings
    for place in text, warnings:
        assert "1 file could not be read" in place and file.name in place


def test_a_saved_report_remembers_what_was_left_out(tmp_path):
    folder, saved = tmp_path / "runs", tmp_path / "saved.pb.gz"
    folder.mkdir()
    minute(0, 10).save(folder / "good.pb.gz")
    for number in range(12):
        (folder / f"bad{number:02}\x1b.pb.gz").write_bytes(b"\x1f\x8b")
    warned(folder, "-o", saved)
    text, _ = warned(saved, saved)
    assert "24 files could not be read" in text and r"bad00\x1b.pb.gz" in text
    assert "Left out 14 more" in text
    (folder / "good.pb.gz").unlink()
    assert "cannot read any of the 12 profiles" in refusal(folder)


def test_the_heading_states_the_time_that_is_covered(tmp_path):
    store(tmp_path / "store", minute(0, 10), minute(1, 10), minute(30, 10), minute(31, 10))
    covered = "Recorded: 2026-03-14 12:01:00 UTC to 2026-03-14 12:31:00 UTC, for 120.00 s in all\n"
    flags = [tmp_path / "store", "--since=2026-03-14 12:01:30", "--until=2026-03-14 12:30:01"]
    assert covered in report(*flags)
    report(*flags, "-o", tmp_path / "saved.pb.gz")
    assert covered in report(tmp_path / "saved.pb.gz", "--since=2026-03-14 12:20")

    leader, follower = pty.openpty()
    subprocess.run([UNSPOOL, "report", "--format=folded", *flags], stderr=follower, check=True,
                   stdout=subprocess.DEVNULL, env={"TZ": "UTC"})
    os.close(follower)
    with open(leader, "rb", buffering=0) as terminal:
        assert b"12:01:00 UTC to 2026-03-14 12:31:00 UTC" in terminal.read(4096)


def test_folded_text_has_the_weights_of_an_event():
    faults = Builder(["samples/count", "page-faults/count"], period=1)
    faults.add(["slow"], [2, 1024]).add(["fast"], [1, 40960])
    assert folded("-", stdin=faults.bytes()) == {"slow": 1024, "fast": 40960}
    assert folded("-", "--sample-type=samples", stdin=faults.bytes()) == {"slow": 2, "fast": 1}


def test_folded_text_has_the_weights_of_a_merge_of_two_rates(tmp_path):
    slow = Builder(period=10**7).add(["a"], 100).save(tmp_path / "slow.pb.gz")
    fast = Builder(period=10**6).add(["b"], 1000).save(tmp_path / "fast.pb.gz")
    report(slow, fast, "-o", tmp_path / "both.pb.gz")
    assert folded(slow, fast) == folded(tmp_path / "both.pb.gz") == {"a": 10**9, "b": 10**9}
    assert folded(slow, slow) == {"a": 200}
    assert "taken at different rates" in report(slow, fast, "--sample-type=samples")
    # Other tools' merges state only one of the periods.
    unstated = Builder().add(["a"], 100).add(["b"], [1000, 10**9])
    assert folded("-", stdin=unstated.bytes()) == {"a": 10**9, "b": 10**9}


def with_sampled_bounds(addresses):
    """Returns a profile whose mappings span just the sampled addresses, as in version 0.1.0."""
    builder = Builder()
    del builder.message.mapping[1]
    for number, (path, functions) in enumerate(addresses.items(), 2):
        builder.message.mapping.add(
            id=number, filename=builder.string(path), has_functions=True,
            memory_start=min(functions.values()), memory_limit=max(functions.values()) + 1)
        for name, address in functions.items():
            builder.add([name], 1)
            builder.message.location[-1].mapping_id = number
            builder.message.location[-1].address = address
    return builder


def test_stored_kernel_addresses_merge_and_are_not_written_again(tmp_path):
    def boot(text, spread):
        return with_sampled_bounds({
            KERNEL: {"schedule": text + 0x100, "read": text + 0x100 + spread,
                     f"[kernel]+{text + 0x104:#x}": text + 0x104},
            "[ext4]": {"ext4_read": text + 0x40000000},
            "[bpf]": {"bpf_prog_0123456789abcdef_f": text + 0x41000000}})

    files = [boot(0xffffffff9a000000, 8).save(tmp_path / "first.pb.gz"),
             boot(0xffffffffb3200000, 0x800).save(tmp_path / "second.pb.gz")]
    for count in 1, 2:
        report(*files[:count], "-o", tmp_path / "sum.pb.gz")
        merged = Profile(tmp_path / "sum.pb.gz")
        assert [stack.count for stack in merged.stacks] == [count] * 5
        assert {stack.frames[0].path for stack in merged.stacks} == {KERNEL, "[ext4]", "[bpf]"}
        assert {stack.frames[0].address for stack in merged.stacks} == {0}
        assert max(mapping.limit for mapping in merged.mappings) < 1 << 32
        assert b"0xffff" not in gzip.decompress((tmp_path / "sum.pb.gz").read_bytes())
    assert folded(*files)["[kernel]"] == 2


def test_anonymous_memory_merges_and_is_never_moved(tmp_path):
    places = [{"a": 0x1000, "b": 0x1010}, {"c": 0x5000, "d": 0x5010}, {"a": 0x1000, "e": 0x9000}]
    files = [with_sampled_bounds({"[anon]": functions}).save(tmp_path / f"{number}.pb.gz")
             for number, functions in enumerate(places)]
    report(*files, "-o", tmp_path / "sum.pb.gz")
    stacks = Profile(tmp_path / "sum.pb.gz").stacks
    assert len(stacks) == 5
    assert ({stack.names[0]: stack.frames[0].address for stack in stacks}
            == places[0] | places[1] | places[2])


@pytest.fixture(scope="module")
def build_host(tmp_path_factory):
    """100 files with the same 20 stacks, each with 100 new pids, new addresses and new bounds."""
    folder, builder = tmp_path_factory.mktemp("build-host"), Builder()
    for sample in range(2000):
        builder.add([*map(str, range(30)), f"leaf{sample % 20}"], 1, pid=sample // 20, comm="cc1")
    for number in range(100):
        for sample in builder.message.sample:
            sample.label[0].num += 100
        for location in builder.message.location:
            location.address += 1
        builder.message.mapping[0].memory_limit += 1
        builder.save(folder / store_name(NOON + 60 * number))
    return folder


@pytest.mark.parametrize("flags", [[], ["--by=line"], ["--group-by=comm"], ["--comm=cc1"]], ids=str)
def test_memory_follows_the_distinct_stacks(build_host, flags):
    text = report(build_host, *flags, under=["prlimit", f"--data={8 << 20}"])
    assert " in 200000 samples" in text and top_rows(text)["leaf7"].self_share == 5
