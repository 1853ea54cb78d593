"""Other systems to install on: the roots of Debian's releases, which are kept in build/roots. This needs root."""
import shutil
import subprocess

from .soap import ROOT

PACKAGES = ROOT / "build/packages"
PLAIN = {"PATH": "/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin", "LANG": "C.UTF-8", "DEBIAN_FRONTEND": "noninteractive"}


def shell(script, *before, timeout=3600, **options):
    """Gives the output of a script that must succeed."""
    command = [*map(str, before), "sh", "-ec", script]
    result = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=timeout, **options)
    assert result.returncode == 0, f"{script}\n{result.stdout[-5000:]}\n{result.stderr[-5000:]}"
    return result.stdout


def make_root(suite, folder, packages):
    source = shell(f"{ROOT}/scripts/debian-source {suite}").strip()
    draft = folder.with_suffix(".new")
    shutil.rmtree(draft, ignore_errors=True)
    draft.parent.mkdir(parents=True, exist_ok=True)
    shell(f"mmdebstrap --quiet --variant=apt --include='{packages}' {suite} {draft} '{source}'")
    draft.rename(folder)


def debian_root(suite):
    """A system with nothing that the packages could borrow."""
    folder = ROOT / "build/roots" / suite
    if not folder.exists():
        make_root(suite, folder, "ca-certificates passwd")
    return folder


def inside(root, script, mounts=None, has_network=False):
    """Runs a script as root in that system, and throws away its changes and its processes. /packages has the packages."""
    layers = ROOT / "build/roots/layers"
    layers.mkdir(parents=True, exist_ok=True)
    binds = {"/dev": "/dev", "/sys": "/sys", "/packages": PACKAGES, **(mounts or {})}
    entering = f"""
        mount -t tmpfs none {layers}; cd {layers}; mkdir upper work root
        mount -t overlay -o lowerdir={root},upperdir=upper,workdir=work overlay root
        {"; ".join(f"mkdir -p root{to}; mount --rbind {source} root{to}" for to, source in binds.items())}
        mkdir -p root/proc; mount -t proc proc root/proc
        {"" if has_network else "ip link set lo up"}
        exec chroot root /bin/sh -ec "$SCRIPT" """
    namespaces = ("unshare", "--mount", "--pid", "--fork", "--kill-child", *(() if has_network else ("--net",)))
    return shell(entering, *namespaces, env={**PLAIN, "SCRIPT": script})
