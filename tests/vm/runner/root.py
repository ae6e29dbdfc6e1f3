"""A guest's root file system: an initramfs of cpio archives, each unpacked over those before.

The system's layers come first. The job's layer works on any system that has busybox, and that runs
/job/run as root with /dev, /proc and /sys mounted.
"""

import lzma
import shlex
import shutil
import subprocess
from pathlib import Path

from harness.build import cached

from . import Failure, host

SCRIPTS = Path(__file__).parent
# The kernel unpacks every byte at every boot, so libc's large character sets are left out.
WITHOUT_UNUSED = ["-name", "gconv", "-prune", "-o"]
HOSTS = "127.0.0.1 localhost\n::1 localhost\n"


def pack(folder, archive, selection=()):
    names = subprocess.run(["find", ".", "-mindepth", "1", *selection, "-print0"], cwd=folder,
                           stdout=subprocess.PIPE, check=True).stdout
    with open(archive, "wb") as output:
        subprocess.run(["cpio", "--quiet", "--create", "--null", "--format=newc", "--owner=0:0"],
                       cwd=folder, input=names, stdout=output, check=True)
    return archive


def packages_layer(debian, packages):
    folder = host.unpacked(debian, *packages)
    return cached([str(folder), *WITHOUT_UNUSED],
                  lambda draft: pack(folder, draft / "layer", WITHOUT_UNUSED)) / "layer"


def package_layers(machine, extra):
    """Each of `extra` is NAME, or NAME:ARCH for another architecture that the kernel runs."""
    wanted = {debian: host.listed("guest-runtime") for debian in (*machine.compat, machine.debian)}
    wanted[machine.debian] += host.listed("guest-system")
    for package in extra:
        name, _, debian = package.partition(":")
        if debian and debian not in wanted:
            raise Failure(f"{machine.name} does not run {package}; give one of {', '.join(wanted)}")
        wanted[debian or machine.debian].append(name)
    return [packages_layer(*item) for item in wanted.items()]


def write(path, content, mode=0o644):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode(errors="surrogateescape") if isinstance(content, str)
                     else content)
    path.chmod(mode)


def busybox_system(machine, extra_packages, scratch):
    """The layers of a system whose init is a shell script."""
    folder = scratch / "system"
    write(folder / "init", (SCRIPTS / "init").read_bytes(), 0o755)
    write(folder / "etc/passwd", "root:x:0:0::/root:/bin/sh\nnobody:x:65534:65534::/:/bin/sh\n")
    write(folder / "etc/group", "root:x:0:\nnogroup:x:65534:\n")
    write(folder / "etc/hosts", HOSTS)
    return [*package_layers(machine, extra_packages), pack(folder, scratch / "system.cpio")]


def copy_into(folder, source):
    target = folder / (source.name if source.name not in ("", "..") else source.resolve().name)
    if target.exists():
        raise Failure(f"two files to copy are named {target.name}; rename one")
    try:
        (shutil.copytree if source.is_dir() else shutil.copy2)(source, target)
    except OSError as error:
        raise Failure(f"cannot copy {source}: {error.strerror or error}; check the path") from None


def job_layer(command, unspool, files, fetches, modules, scratch, module_folder="lib/modules"):
    folder = scratch / "job"
    write(folder / "job/run", (SCRIPTS / "job").read_bytes(), 0o755)
    write(folder / "job/command", f"set -- {shlex.join(command)}\n")
    write(folder / "job/fetch", f"set -- {shlex.join(fetches)}\n")
    write(folder / "usr/local/bin/unspool", unspool.read_bytes(), 0o755)
    for module in modules:
        content = module.read_bytes()
        write(folder / module_folder / module.name.removesuffix(".xz"),
              lzma.decompress(content) if module.suffix == ".xz" else content)
    (folder / "work").mkdir()
    (folder / "work").chmod(0o1777)
    for source in files:
        copy_into(folder / "work", source)
    return pack(folder, scratch / "job.cpio")


def join(layers, initramfs):
    with open(initramfs, "wb") as output:
        for layer in layers:
            with open(layer, "rb") as archive:
                shutil.copyfileobj(archive, output)
    return initramfs
