"""Tests inputs that are damaged, hostile, of another kind, or saved in another way."""

import gzip
import io
import lzma
import zipfile
import zlib

import pytest

from harness.reporting import Builder, folded, refusal, report, run_report, top_rows

CLEAN = "main;a b;c 3\nmain;é 4\nmain;a b;c 1\n"
UNDER_A_CAP = ["prlimit", f"--as={200 << 20}"]


def small():
    return Builder(start=1).add(["main@main.c:1", "work"], 3, pid=1, comm="app")


def field(number, content):
    """Encodes a length-delimited field of a protocol buffer."""
    size, head = len(content), bytearray([number << 3 | 2])
    while size > 127:
        head.append(size & 127 | 128)
        size >>= 7
    return bytes(head) + bytes([size]) + content


@pytest.mark.parametrize("text", [
    CLEAN.replace("\n", "\r\n").encode(), CLEAN.replace("\n", "\r").encode(),
    ("\n\n" + CLEAN.replace("\n", "\n \t\n")).encode(), CLEAN.rstrip().encode(),
    CLEAN.replace(" 3", "\t3\t").replace(" 4", "    4.0 ").encode(),
    CLEAN.replace(";", " ; ").replace("main", "  main").encode(),
    ("# made on day 5\n#header\n" + CLEAN).encode(), CLEAN.encode("utf-8-sig"),
    CLEAN.encode("utf-16"), gzip.compress(CLEAN.encode(), mtime=0),
    gzip.compress(CLEAN[:9].encode(), mtime=0) + gzip.compress(CLEAN[9:].encode(), mtime=0)],
    ids="crlf cr blank unended tabs spaces comments bom utf16 gzip members".split())
def test_folded_text_as_it_is_saved(text):
    assert folded("-", stdin=text) == {"main;a b;c": 4, "main;é": 4}


@pytest.mark.parametrize("count", ["", " 1,000", " 1e3", " " + "9" * 20])
def test_folded_line_without_a_count(count):
    assert "cannot read stdin: line 3 ends in" in refusal("-", stdin=f"a 1\n\nb;c{count}".encode())


def test_folded_text_with_two_counts_gets_a_warning():
    assert b"two numbers" in run_report("-", stdin=b"a;b 1 2\na;c 3 4\n").stderr


def test_plain_pprof_on_stdin():
    assert folded("-", stdin=small().bytes()) == {"main;work": 3}


def test_numbers_unpacked_and_fields_unknown():
    sample = field(2, bytes([1 << 3, 1, 1 << 3, 2, 2 << 3, 4, 2 << 3, 5]) + field(9, b"new"))
    future = b"\x85\x01" + bytes(4) + b"\x89\x01" + bytes(8)
    assert folded("-", stdin=sample + future + small().bytes()) == {"main;work": 7}


def test_frames_without_names():
    builder = Builder().add([], 1)
    builder.message.mapping[0].file_offset = 0x1000
    builder.message.location.add(id=7, mapping_id=1, address=0x400010)
    builder.message.location.add(id=5, address=0xabc).line.add(line=3)
    builder.message.sample.add(location_id=[7, 5], value=[2, 2])
    assert folded("-", stdin=builder.bytes()) == {"[no stack]": 1, "[unknown]+0xabc;app+0x1010": 2}


@pytest.mark.parametrize("content", [b"", b"\r\n", Builder().bytes(), Builder([]).bytes()],
                         ids=["nothing", "blank", "no samples", "no types"])
def test_an_empty_profile_is_an_empty_report(content, shop, tmp_path):
    def output(*arguments):
        result = run_report(*arguments, stdin=content)
        assert result.returncode == 0
        assert result.stderr.count(b" is empty\n") == (content != Builder().bytes())
        return result.stdout

    assert output("-").endswith(b"No samples.\n")
    assert output("-", "--format=folded") == output("-", "-o", tmp_path / "empty.pb.gz") == b""
    assert output(tmp_path / "empty.pb.gz", shop) == output(shop, "--base=-")


def test_names_stay_text():
    names = ["a;b\nc 9\r", "\x1b]0;title\x07\x1b[2J", "csi\x9b1m", "nul\0byte", "%s%n"]
    builder = Builder(["samples/count", "\x1b[31m/\x1b[32m"]).add(names, [1, 1], comm="\x1b[0m;")
    builder.message.comment.append(builder.string("\x1b[5m\n"))
    content = builder.bytes().replace(b"%s%n", b"%n\xff\xfe")
    assert folded("-", "--group-by=comm", stdin=content) == {
        r"[comm: \x1b[0m:];a:b\x0ac 9\x0d;\x1b]0:title\x07\x1b[2J;csi\xc2\x9b1m;nul\x00byte;"
        r"%n\xff\xfe": 1}
    text = report("-", "--ignore=\x1b!", stdin=content)
    assert text.replace("\n", "").isprintable() and len(top_rows(text)) == 5


@pytest.mark.parametrize("damage, cause", [
    (lambda m: m.sample[0].location_id.append(9), "location 9"),
    (lambda m: m.sample[0].location_id.append(0), "location 0"),
    (lambda m: setattr(m.location[0].line[0], "function_id", 9), "function 9"),
    (lambda m: setattr(m.location[0], "mapping_id", 9), "mapping 9"),
    (lambda m: setattr(m.function[0], "name", 99), "string 99"),
    (lambda m: setattr(m.sample[0].label[0], "key", -1), f"string {2**64 - 1}"),
    (lambda m: m.comment.append(99), "string 99"),
    (lambda m: setattr(m.function[1], "id", 1), "two functions with the id 1"),
    (lambda m: setattr(m.location[0], "id", 0), "a location has no id"),
    (lambda m: m.sample[0].value.pop(), "one value for each"),
    (lambda m: m.sample[0].value.append(1), "one value for each"),
    (lambda m: m.string_table.insert(0, "x"), "first string"),
    (lambda m: m.ClearField("string_table"), "no strings")])
def test_corrupt_profile(tmp_path, damage, cause):
    builder = small()
    damage(builder.message)
    (tmp_path / "out.txt").write_text("earlier")
    message = refusal(builder.save(tmp_path / "bad.pb.gz"), "-o", tmp_path / "out.txt")
    assert "bad.pb.gz" in message and cause in message
    assert (tmp_path / "out.txt").read_text() == "earlier"


def zipped(text):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        archive.writestr(zipfile.ZipInfo("cpu.folded"), text)
    return content.getvalue()


PACKED = gzip.compress(small().bytes(), mtime=0)


@pytest.mark.parametrize("content, cause", [
    (PACKED[:-30], "cut off"), (PACKED[:-1], "cut off"), (small().bytes()[:45], "cut off"),
    (PACKED[:-8] + bytes(8), "corrupt"), (PACKED * 2, "one by one"),
    (b"PERFILE2" + bytes(96), "a perf.data file"), (b"\x7fELF\2\1", "a program"),
    (b"<!DOCTYPE html>\n<html>", "a web page"), (b"Dear reader,\n", "line 1"),
    (lzma.compress(CLEAN.encode()), "unpack it"), (zipped(CLEAN), "unpack it"),
    (b'{"nodes": [1, 2]}\n', "give pprof"), (CLEAN.encode() + b"\x1a", r'line 4 ends in "\x1a"'),
    (CLEAN.encode() + bytes(9) + CLEAN.encode(), "corrupt")],
    ids=lambda value: value if isinstance(value, str) else "")
def test_not_a_whole_profile(tmp_path, content, cause):
    (tmp_path / "p.pb.gz").write_bytes(content)
    for message in refusal(tmp_path / "p.pb.gz"), refusal(tmp_path):
        assert f"cannot read {tmp_path}/p.pb.gz: " in message and cause in message


def test_files_past_the_limit_of_size(tmp_path):
    with open(tmp_path / "large", "wb") as file:
        file.truncate(1 << 30)
        assert "limit of 512 MiB" in refusal(tmp_path / "large", under=UNDER_A_CAP)
        file.write(b"PERFILE2")
    assert "perf.data" in refusal(tmp_path / "large", under=UNDER_A_CAP)


def test_a_bomb_is_refused_under_a_cap_on_memory():
    packer = zlib.compressobj(wbits=31)
    first, again = (packer.compress(bytes(1 << 20)) + packer.flush(zlib.Z_FULL_FLUSH)
                    for _ in range(2))
    assert "inflates to more than the limit of 512 MiB" in refusal(
        "-", stdin=first + again * 8000, under=UNDER_A_CAP)


def test_a_large_file_within_the_limit():
    content = gzip.compress(small().bytes() + field(6, b"x" * (40 << 20)), 1)
    assert folded("-", stdin=content) == {"main;work": 3}


def test_limits_on_what_a_few_bytes_can_stand_for():
    inlined = Builder().add([("f",) * 4096] * 257, 1).bytes()
    assert "frames in one stack" in refusal("-", stdin=inlined, under=UNDER_A_CAP)
    labels = field(2, field(3, b"") * (8 << 20)) + small().bytes()
    assert "labels on one sample" in refusal("-", stdin=labels, under=UNDER_A_CAP)
    assert "limit of 1048576 frames" in refusal("-", stdin=b"a;" * (2 << 20) + b"a 1")


def test_patterns_that_would_never_end():
    builder = Builder().add(["main", "a" * 60 + "!b"], 1)
    for option in "focus", "show", "hide":
        assert "nested repetition" in refusal("-", f"--{option}=(a+)+b", stdin=builder.bytes())
    for pattern in "(a+)+", "(((a{999}){999}){999})", "(":
        builder.message.drop_frames = builder.string(pattern)
        result = run_report("-", stdin=builder.bytes(), under=UNDER_A_CAP)
        assert result.returncode == 0 and b"but they stay" in result.stderr


def test_memory_does_not_follow_the_number_of_files(tmp_path):
    builder = Builder()
    for number in range(300):
        builder.add([f"f{number}_{'x' * 1000}", *map(str, range(100))], 1)
    path = builder.save(tmp_path / "p.pb.gz")
    stacks = folded(*[path] * 200, under=["prlimit", f"--data={16 << 20}"])
    assert set(stacks.values()) == {200}
