"""The layers of a real Debian system, whose init is systemd and whose dpkg can install packages."""

import platform
import shutil

from harness.build import cached

from . import Failure, host, root

# On this system /lib is a link, and a folder of that name in a later layer would replace it.
MODULES = "usr/lib/modules"
# A getty would delay the boot, because it waits for a device and there is no udev to announce it.
PARAMETERS = ["rdinit=/lib/systemd/systemd", "rw", "systemd.unit=job.service",
              "systemd.mask=serial-getty@ttyS0.service", "systemd.default_timeout_start_sec=900"]
JOB_UNIT = """[Unit]
Wants=dbus.service
After=dbus.service
SuccessAction=poweroff-immediate
FailureAction=poweroff-immediate

[Service]
Type=oneshot
ExecStart=/job/run
StandardOutput=journal+console
"""


def debian_sources():
    """This machine's sources for Debian itself."""
    lines = host.run("apt-get", "indextargets", "--format", "deb $(REPO_URI) $(RELEASE) main",
                     "Origin: Debian", "Created-By: Packages", "Component: main").splitlines()
    if not lines:
        raise Failure("apt knows no source of Debian's packages; run `apt-get update`")
    return sorted(set(lines))


def bootstrap(packages, draft):
    folder = draft / "root"
    unused = ["doc", "info", "locale", "man"]
    host.run("mmdebstrap", "--quiet", "--mode=root", "--variant=essential",
             f"--include={','.join(packages)}",
             *(f"--dpkgopt=path-exclude=/usr/share/{name}/*" for name in unused),
             platform.freedesktop_os_release()["VERSION_CODENAME"], folder, *debian_sources())
    root.pack(folder, draft / "layer", root.WITHOUT_UNUSED)
    shutil.rmtree(folder)


def system(machine, extra_packages, scratch):
    if machine.debian != host.run("dpkg", "--print-architecture").strip():
        raise Failure("--systemd installs packages by running them; give this machine's ARCH")
    host.install("vm-systemd")
    packages = sorted({*host.listed("guest-runtime", "guest-system", "guest-systemd"),
                       *extra_packages})
    folder = scratch / "system"
    root.write(folder / "etc/systemd/system/job.service", JOB_UNIT)
    root.write(folder / "etc/machine-id", "0123456789abcdef0123456789abcdef\n")
    root.write(folder / "etc/hostname", "guest\n")
    root.write(folder / "etc/hosts", root.HOSTS)
    return [cached(["mmdebstrap", *packages], lambda draft: bootstrap(packages, draft)) / "layer",
            root.pack(folder, scratch / "system.cpio")]
