"""What scripts/package makes, installed on other systems than the one that built it."""
import re
import shutil
import tempfile
import unittest
from pathlib import Path

from support.roots import PACKAGES, debian_root, inside, shell
from support.soap import ROOT

NAMES = ("besd", "bes-client", "bes-agent")
OF_THE_MACHINE = r"ld-linux|lib(c|m|dl|rt|pthread|resolv|pam)\."
# A job, a filter, a file that is checked against the schemas, and an agent's report.
WORKING = """
    export XDG_STATE_HOME=/tmp/state
    besd --listen 127.0.0.1:8443 &
    until [ -e /tmp/state/besd/client.toml ]; do kill -0 $!; sleep 0.1; done
    bes run -- env >/tmp/variables
    grep -q BES_ACTIVITY_ID /tmp/variables
    [ "$(grep -cE 'LD_|SSL|/lib/bes' /tmp/variables)" = 0 ]
    [ "$(bes jobs --mine --state Finished --count)" = 1 ]
    bes validate /examples/tidy.jsdl
    besd cert issue far --node --out /tmp/far
    grep -E '^(endpoint|ca) ' /tmp/state/besd/client.toml >/tmp/agent.toml
    printf 'cert = "far.crt"\\nkey = "far.key"\\n' >>/tmp/agent.toml
    bes-agent --config /tmp/agent.toml --name far &
    until bes --json nodes | grep -q '"far"'; do kill -0 $!; sleep 0.1; done
    bes-agent --version
"""
EXAMPLES = {"/examples": ROOT / "tests/fixtures/jobs"}


def one(pattern):
    (found,) = PACKAGES.glob(pattern)
    return found


class Contents(unittest.TestCase):
    def test_each_tarball_has_its_libraries_with_their_licences_and_needs_only_glibc_2_28(self):
        for name in NAMES:
            with self.subTest(name), tempfile.TemporaryDirectory() as folder:
                shell(f"tar -xf {one(name + '-[0-9]*.tar.gz')} --strip-components 1", cwd=folder)
                top = Path(folder)
                files = [*top.glob("bin/*"), *top.glob(f"lib/{name}/*")]
                dynamic = shell("readelf -W --dynamic --version-info " + " ".join(map(str, files)))
                self.assertLessEqual(max(map(int, re.findall(r"GLIBC_2\.(\d+)", dynamic))), 28)
                borrowed = set(re.findall(r"Shared library: \[(.*)\]", dynamic)) - {file.name for file in files}
                self.assertEqual([one for one in borrowed if not re.match(OF_THE_MACHINE, one)], [])
                self.assertLessEqual(set(re.findall(r"path: \[(.+)\]", dynamic)), {"$ORIGIN", f"$ORIGIN/../lib/{name}"})
                self.assertEqual([file.name for file in files if bytes(ROOT) + b"/build" in file.read_bytes()], [])

                documents = top / "share/doc" / name
                carried = [line.split("\t")[0] for line in (documents / "libraries.tsv").read_text().splitlines()[1:]]
                self.assertLessEqual({"openssl", "libcurl", "libstdcxx"}, set(carried))
                self.assertEqual([one for one in carried if not any((documents / "licenses" / one).iterdir())], [])


class Debian(unittest.TestCase):
    def test_a_job_runs_on_each_release(self):
        for suite in ("bullseye", "bookworm", "trixie"):
            with self.subTest(suite):
                installing = "dpkg -i /packages/*.deb; id besd; test -s /usr/share/man/man1/bes.1\n"
                completing = "bash -ec '. /usr/share/bash-completion/completions/bes; complete -p bes'"
                self.assertIn("bes-agent 1.", inside(debian_root(suite), installing + completing + WORKING, EXAMPLES))

    def test_the_clients_tarball_runs_from_a_home_folder_with_the_machines_pam_and_authorities(self):
        output = inside(debian_root("bullseye"), """
            dpkg -i /packages/besd_*.deb
            useradd -m ann; echo ann:secret | chpasswd
            printf '@include common-auth\\n@include common-account\\n' >/etc/pam.d/besd
            printf 'accounts = {pam_service = "besd", share_account = true}' >/tmp/besd.toml
            besd --config /tmp/besd.toml --state /tmp/state --listen 127.0.0.1:8443 &
            until [ -e /tmp/state/client.toml ]; do kill -0 $!; sleep 0.1; done
            printf 'endpoint = "https://127.0.0.1:8443/bes"\\nuser = "ann"\\npassword = "secret"' >/home/ann/client.toml
            cp /packages/bes-client-*.tar.gz /home/ann
            mkdir /opt/module; echo junk >/opt/module/libssl.so.3; echo junk >/opt/module/libcrypto.so.3
            su - ann -c 'tar -xf *.tar.gz; mkdir bin; ln -s ~/bes-client-*/bin/bes bin'
            try() { su - ann -c "LD_LIBRARY_PATH=/opt/module bin/bes --config client.toml run -- echo $1" 2>&1 || true; }
            try untrusted
            cat /tmp/state/ca.crt >>/etc/ssl/certs/ca-certificates.crt
            try as-on-debian
            mkdir -p /etc/pki/ca-trust/extracted/pem
            mv /etc/ssl/certs/ca-certificates.crt /etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem
            try as-on-rhel
        """)
        self.assertRegex(output, r"cannot set up TLS.*\nas-on-debian\n.* Finished\nas-on-rhel\n.* Finished\n$")


class Rpm(unittest.TestCase):
    def test_rpm_finds_them_whole_and_they_offer_no_library_to_others(self):
        for name in NAMES:
            package = one(name + "-[0-9]*.rpm")
            self.assertIn("digests OK", shell(f"rpm -K {package}"))
            self.assertEqual(shell(f"rpm -qp --qf '%{{NAME}} %{{ARCH}}' {package}"), f"{name} x86_64")
            self.assertNotIn(".so", shell(f"rpm -qp --provides {package}"))
            self.assertIn("libc.so.6(GLIBC_2.28)(64bit)", shell(f"rpm -qp --requires {package}"))

    def test_their_scripts_make_the_accounts_and_keep_the_settings(self):
        output = inside(debian_root("bookworm"), """
            apt-get update -qq; apt-get install -y -qq --no-install-recommends rpm >/dev/null
            rpm -i --nodeps /packages/*.rpm; rpm -V --nodeps besd bes-client bes-agent
            echo '# mine' >/etc/besd/besd.toml
            rpm -U --force --nodeps /packages/*.rpm; rpm -e besd bes-client bes-agent
            id -u bes-agent; id -un besd; cat /etc/besd/besd.toml; ls /usr/bin /usr/lib | grep -c ^bes || true
        """, has_network=True)
        self.assertEqual(output.splitlines()[-4:], ["64830", "besd", "# mine", "0"])

    def test_their_programs_run_a_job_on_glibc_2_28(self):
        with tempfile.TemporaryDirectory(dir=ROOT / "build") as folder:
            root = Path(folder)
            # The toolchain's C library is that of an RHEL 8 rebuild.
            (sysroot,) = (ROOT / "build-package/toolchain").glob("*/sysroot")
            (root / "lib64").mkdir()
            for library in sysroot.glob("lib64/*.so.*"):
                shutil.copy(library, root / "lib64")
            shell(f"""
                rpm --root {root} -i --nodeps --noscripts {PACKAGES}/*.rpm
                mkdir -p bin etc root; mkdir -m 1777 tmp; cp /bin/busybox bin
                for name in sh env grep sleep printf; do ln -s busybox bin/$name; done
                echo root:x:0:0::/root:/bin/sh >etc/passwd; echo root:x:0: >etc/group""", cwd=root)
            output = inside(root, "/lib64/libc.so.6; bes-launcher --version" + WORKING, EXAMPLES)
        self.assertRegex(output, r"(?s)version 2\.28\..*bes-agent 1\.")
