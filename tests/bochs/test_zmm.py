"""Tests ZMM0-31 and the masks on the patched kernel. It uses Bochs, as QEMU has no AVX-512."""

import os
import shutil
import subprocess
import sys

import pytest

from harness.build import output_of, workload
from harness.paths import ROOT
from harness.recording import Recording
from harness.registers import SAMPLES, WARNING, check_lanes, sample_lines, with_vectors

sys.path.append(str(ROOT / "tests/vm"))

from runner import host, root  # noqa: E402
from runner.machines import MACHINES  # noqa: E402

SECONDS = 1800
MACHINE = """
megs: 512
cpu: model=corei7_skylake_x, ips=100000000, reset_on_triple_fault=0
clock: sync=none
display_library: term
sound: driver=dummy
com1: enabled=1, mode=file, dev=console
com2: enabled=1, mode=file, dev=results.tar.gz
ata0-master: type=cdrom, path=boot.iso, status=inserted
boot: cdrom
log: bochs.log
"""
# Linux turns XSAVE off when it sees the sizes that Bochs reports for the compacted format.
BOOT = """
default linux
label linux
kernel /kernel
append initrd=/initramfs console=ttyS0 quiet panic=-1 mitigations=off clearcpuid=xsaves,xsavec
"""
# Bochs has no virtio, so the results leave through the second serial port.
JOB = f"""#!/bin/busybox sh
mkdir /results && cd /results
/usr/local/bin/unspool record -F 499 --no-lines --regs r15,zmm,k {" ".join(SAMPLES)} -- \\
    /work/lanes 0.2 zmm 2 >stdout 2>stderr
echo $? >status
dmesg >log
stty -F /dev/ttyS1 raw 115200
tar -cz . >/dev/ttyS1
sleep 1
"""


def disc_make(folder):
    machine, disc = MACHINES["x86_64"], folder / "disc"
    root.write(disc / "isolinux.cfg", BOOT)
    shutil.copy(host.kernel(machine, "patched").image, disc / "kernel")
    shutil.copy("/usr/lib/ISOLINUX/isolinux.bin", disc)
    shutil.copy("/usr/lib/syslinux/modules/bios/ldlinux.c32", disc)
    root.write(folder / "serial/job/run", JOB, 0o755)
    # glibc's lazy binding also trusts the XSAVE sizes that Bochs reports, and would crash.
    lanes = workload("registers/lanes", "-D_GNU_SOURCE", "-Wl,-z,now")
    job = root.job_layer([], host.make("x86_64"), [lanes], [], [], folder)
    root.join([*root.busybox_system(machine, [], folder), job,
               root.pack(folder / "serial", folder / "serial.cpio")], disc / "initramfs")
    output_of("xorriso", "-as", "mkisofs", "-o", folder / "boot.iso", "-b", "isolinux.bin",
              "-no-emul-boot", "-boot-load-size", 4, "-boot-info-table", disc)


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bochs")
    disc_make(folder)
    (folder / "machine").write_text(MACHINE)
    (folder / "debugger").write_text("c\n")
    # Bochs exits with 1 even after a clean power-off.
    subprocess.run(["bochs", "-q", "-f", "machine", "-rc", "debugger"], cwd=folder, timeout=SECONDS,
                   env=os.environ | {"TERM": "xterm"}, stdin=subprocess.DEVNULL,
                   capture_output=True)
    assert (folder / "results.tar.gz").exists(), (folder / "console").read_text()
    output_of("tar", "-xzf", "results.tar.gz", cwd=folder)
    return folder


def test_every_sample_of_user_mode_has_right_values(results):
    status, stdout, stderr = ((results / name).read_text()
                              for name in ["status", "stdout", "stderr"])
    recording = Recording(int(status), stdout, stderr, results / "profile.pb.gz")
    lines = [line for line in sample_lines(recording) if line["mode"] == "user"]
    right = check_lanes(recording, "zmm")
    print(f"{len(lines)} samples of user mode; {len(right)} in the loop, all right")
    assert with_vectors(lines, "zmm31") == lines and "read directly" in stderr
    assert len(right) > 150 and len(right[0]["regs"]) == 41
    assert len({line["tid"] for line in right}) == 2


def test_the_kernel_logs_no_warning(results):
    """Checks the log only from init on. Before that, Linux 6.12 warns of Bochs's CPU topology."""
    _, later = (results / "log").read_text().split("Run /init")
    assert not WARNING.search(later), later
