"""A Debian 12 machine under QEMU, with systemd, Slurm's cgroup plugins, MUNGE and NFS. It has no network card.

The machine "head" is also the one node. /home and /srv are NFS with root_squash, from /export. Its users are ann and bob.
tests/release/guest has its settings. The image is kept in build/guest, and each boot throws its changes away.
"""
import base64
import hashlib
import json
import shlex
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

from .roots import PACKAGES, PLAIN, make_root, shell
from .soap import ROOT, until

SETTINGS = ROOT / "tests/release/guest"
RELEASED = "29e3b2c"  # Version 1.1.
SYSTEM = """systemd-sysv udev dbus kmod iproute2 procps linux-image-cloud-amd64 tiny-initramfs qemu-guest-agent
    slurmctld slurmd slurm-client munge nfs-kernel-server curl"""


def released_packages():
    folder = ROOT / "build/released"
    if not list(folder.glob("build/packages/*.deb")):
        shell(f"mkdir -p {folder}; git archive {RELEASED} | tar -x -C {folder}; {folder}/scripts/package", cwd=ROOT)
    return folder


def image():
    debs = released_packages().glob("build/packages/*.deb")
    needs = ",".join(shell(f"dpkg-deb --field {deb} Depends") for deb in debs)
    packages = " ".join(sorted({need.split()[0] for need in needs.split(",")} | set(SYSTEM.split())))
    recipe = packages + "".join(file.read_text() for file in sorted(SETTINGS.iterdir()))
    folder = ROOT / "build/guest" / hashlib.sha256(recipe.encode()).hexdigest()[:8]
    if (folder / "disk").exists():
        return folder
    shutil.rmtree(folder.parent, ignore_errors=True)
    tree = folder / "tree"
    make_root("bookworm", tree, packages)
    shutil.copytree(SETTINGS, tree / "root/settings")
    shell("cd /root/settings; ./set-up", "chroot", tree, env=PLAIN)
    shell("cp tree/boot/vmlinuz-* kernel; cp tree/boot/initrd .; mke2fs -q -t ext4 -d tree new 4G; rm -r tree", cwd=folder)
    (folder / "new").rename(folder / "disk")
    return folder


class Guest:
    """/root/packages has today's .deb files, and /root/released those of version 1.1."""

    def __init__(self, add_cleanup):
        made = image()
        self.folder = Path(tempfile.mkdtemp(prefix="besd-guest-"))
        add_cleanup(shutil.rmtree, self.folder)
        copying = f"mkdir packages released; cp {PACKAGES}/*.deb packages; cp {released_packages()}/build/packages/*.deb released"
        shell(copying + "; tar -cf debs.tar packages released", cwd=self.folder)
        # Software emulation runs anywhere. With icount, the guest's clock stands while the host is busy with other work.
        self.qemu = subprocess.Popen(shlex.split(f"""
            qemu-system-x86_64 -accel tcg -icount shift=2 -rtc clock=vm -m 2048 -nodefaults -display none -nic none
            -kernel {made}/kernel -initrd {made}/initrd -append 'root=/dev/vda rw console=ttyS0 quiet norandmaps mitigations=off'
            -drive file={made}/disk,format=raw,if=virtio,snapshot=on -drive file=debs.tar,format=raw,if=virtio,readonly=on
            -device virtio-rng-pci -serial file:{made}/console.log -chardev socket,id=agent,path=agent,server=on,wait=off
            -device virtio-serial-pci -device virtserialport,chardev=agent,name=org.qemu.guest_agent.0"""), cwd=self.folder)
        add_cleanup(self.qemu.wait)
        add_cleanup(self.qemu.kill)
        self.boot_id = None
        self.await_boot()
        self.run("tar -xf /dev/vdb -C /root")

    def ask(self, command, seconds=120, **arguments):
        request = {"execute": command, "arguments": arguments, "id": base64.b16encode(tempfile.mktemp().encode()).decode()}
        with socket.socket(socket.AF_UNIX) as agent:
            agent.settimeout(seconds)
            agent.connect(str(self.folder / "agent"))
            # The first byte makes the agent drop any half of an earlier request.
            agent.sendall(b"\xff" + json.dumps(request).encode() + b"\n")
            answer = next(json.loads(line) for line in agent.makefile("rb") if request["id"].encode() in line)
        assert "return" in answer, answer
        return answer["return"]

    def attempt(self, script):
        """Gives the status and the output of a script, which runs as root in /."""
        started = self.ask("guest-exec", path="/bin/bash", arg=["-ec", "exec 2>&1; cd /; " + script],
                           env=[f"{name}={value}" for name, value in PLAIN.items()], **{"capture-output": True})
        ended = until(lambda: (now := self.ask("guest-exec-status", **started))["exited"] and now, script, 1800, pause=0.5)
        return ended.get("exitcode", -1), base64.b64decode(ended.get("out-data", "")).decode()

    def run(self, script):
        status, output = self.attempt(script)
        assert status == 0, f"{script}\n{output}\n{self.attempt('journalctl | grep -v qemu-ga | tail -n 40')[1]}"
        return output.strip()

    def await_true(self, condition, seconds=120):
        """The seconds are the guest's own."""
        giving_up = f"((SECONDS < {seconds})) || {{ {condition}; exit 1; }}"
        self.run(f"until {{ {condition}; }} >/dev/null 2>&1; do {giving_up}; sleep 1; done")

    def await_boot(self):
        def is_new_boot():
            assert self.qemu.poll() is None
            try:
                self.ask("guest-ping", seconds=5)
                file = self.ask("guest-file-open", seconds=5, path="/proc/sys/kernel/random/boot_id")
                boot_id = self.ask("guest-file-read", seconds=5, handle=file)["buf-b64"]
            except (OSError, AssertionError):
                return None
            return boot_id != self.boot_id and boot_id

        self.boot_id = until(is_new_boot, "the guest to boot", 1800, pause=2)
        self.await_true("mountpoint /home && mountpoint /srv && sinfo -h -o %T | grep -xE 'idle|mixed'", 400)

    def reboot(self):
        self.run("systemd-run --on-active=1 --timer-property=AccuracySec=1 systemctl reboot")
        self.await_boot()
