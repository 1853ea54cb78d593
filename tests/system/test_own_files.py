"""Uploads and downloads of a user's own files, and the submit keys that cover them."""
import json
import os
import signal
import subprocess

from support.service import ServiceTest
from support.soap import find, job, shell, tag, text, until

AWAIT = tag("besd:AwaitFile", "f")


class OwnFiles(ServiceTest):
    def setUp(self):
        self.serve()
        self.folder = self.service.folder
        self.mine = self.folder / "mine"
        self.mine.mkdir()
        (self.mine / "f").write_text("a year's results")
        self.there = tag("posix:WorkingDirectory", self.mine)

    def bes(self, *arguments, **options):
        return self.service.bes(*arguments, cwd=self.folder, errors="replace", **options)

    def start_bes(self, *arguments):
        command = (self.service.bin / "bes", "--config", self.service.state / "client.toml", *arguments)
        return self.background(*command, cwd=self.folder, stderr=subprocess.PIPE, preexec_fn=heed_interrupts)

    def huge(self, file):
        with open(file, "wb") as sparse:
            sparse.truncate(100 << 30)

    def test_an_upload_replaces_a_file_only_once_it_is_whole(self):
        id = self.admin.submit(job("cat", "f", application=self.there), AWAIT)
        self.admin.upload(id, "f", b"12", last=False)
        self.assertEqual((self.mine / "f").read_text(), "a year's results")
        for _ in range(2):
            self.admin.upload(id, "f", b"34", offset=2)
        self.admin.wait(id)
        self.assertEqual((self.admin.read(id), os.listdir(self.mine)), (b"1234", ["f"]))
        self.assertFault("InvalidRequestMessage", "other contents", self.admin.upload, id, "f", b"35", offset=2)

    def test_a_late_piece_from_a_second_client_spoils_nothing(self):
        id = self.admin.submit(job("cat", "f"), AWAIT + tag("besd:AwaitFile", "g"))
        self.admin.upload(id, "f", b"12", last=False)
        self.admin.upload(id, "f", b"34", offset=2)
        self.assertFault("InvalidRequestMessage", "already", self.admin.upload, id, "f", b"3", offset=2, last=False)
        self.admin.upload(id, "g", b"")
        self.admin.wait(id)
        self.assertEqual(self.admin.read(id), b"1234")

    def test_ctrl_c_during_an_upload_cancels_the_job_and_leaves_no_draft(self):
        (self.folder / "early").write_text("whole")
        with open(self.folder / "f", "wb") as large:
            large.truncate(1 << 30)
        for id, (command, *where) in enumerate((("run", "--chdir", self.mine), ("submit",)), start=1):
            client = self.start_bes(command, *where, "--in", "early", "--in", "f", "--", "true")
            until(lambda: list(self.service.state.glob("jobs/*/.bes-contents/.bes-*")), "the upload")
            client.send_signal(signal.SIGINT)
            self.assertEqual((client.wait(60), self.admin.status(id)[0]), (1, "Cancelled"))
            until(lambda: not list(self.folder.rglob(".bes-*")), "the tidying")
        self.assertEqual([*self.mine.glob("early"), *self.service.state.glob("jobs/*/files/early")], [])
        self.assertEqual((self.mine / "f").read_text(), "a year's results")

    def test_an_interrupted_download_leaves_the_earlier_file(self):
        id = self.admin.submit(shell("truncate -s 100G f"))
        self.admin.wait(id)
        (self.mine / "f.part").write_text("not ours")
        client = self.start_bes("get", id, "f", "--to", self.mine)
        until(lambda: list(self.mine.glob(".bes-*")), "the download")
        client.send_signal(signal.SIGINT)
        self.assertEqual(client.wait(60), 1)
        found = {file.name: file.read_text() for file in self.mine.iterdir()}
        self.assertEqual(found, {"f": "a year's results", "f.part": "not ours"})

    def test_a_download_is_never_a_mix_of_two_versions(self):
        rewrite = "while :; do for c in a b; do head -c 9000000 /dev/zero | tr '\\0' $c >new; mv new f; done; done"
        grow = "head -c 9000000 /dev/zero >start; mv start grown; while :; do echo >>grown; sleep 0.01; done"
        id = self.admin.submit(shell(f"({grow}) & {rewrite}"))
        until(lambda: b"f\0" in self.admin.read(id, "files"), "the file")
        for _ in range(3):
            result = self.bes("get", id, "f", check=False)
            if result.returncode == 0:
                self.assertEqual(len(set((self.folder / "f").read_bytes())), 1)
            else:
                self.assertIn("keeps changing", result.stderr)
        until(lambda: b"grown\0" in self.admin.read(id, "files"), "the growing file")
        self.bes("get", id, "grown")
        self.assertGreaterEqual((self.folder / "grown").stat().st_size, 9000000)

    def test_odd_names_and_links_arrive_or_are_named(self):
        names = [b"caf\xe9", b"a\x1bb", b"a\rb", b"a\nb", b" a ", "a\u202eb".encode(), b"n" * 255]
        make = "".join(f"echo >\"$(printf '{''.join(f'{chr(92)}{byte:03o}' for byte in name)}')\"; " for name in names)
        id = self.admin.submit(shell(make + 'echo x >real; ln -s real near; ln -s "$PWD/real" far; ln -s / out; mkfifo pipe'))
        self.admin.wait(id)
        result = self.bes("get", id)
        fetched = set(os.listdir(bytes(self.folder / f"activity-{id}")))
        self.assertEqual(fetched, {*names, b"real", b"near", b"far", b"out", b".bes-fetched"})
        self.assertEqual([(self.folder / f"activity-{id}" / name).is_symlink() for name in ("near", "far")], [True, False])
        self.assertIn("left out 'pipe'", result.stderr)
        self.assertNotRegex(result.stdout + result.stderr, "[\x1b\u202e]")

        result = self.bes("--json", "get", id, "missing", "real", check=False)
        self.assertEqual((result.returncode, json.loads(result.stdout)), (1, {"files": ["real"], "leftOut": ["missing"]}))
        (self.folder / " a").write_text("odd")
        self.assertEqual(self.bes("run", "--in", " a", "--", "cat", " a").stdout, "odd")

    def test_a_key_covers_the_contents_of_the_inputs(self):
        command = ("run", "--key", "k", "--in", "f", "--", "cat", "f")
        (self.folder / "f").write_text("one")
        self.assertNotIn("earlier", self.bes(*command).stderr)
        again = self.bes(*command)
        self.assertEqual((again.stdout, "gave the earlier job 1" in again.stderr), ("one", True))
        self.assertEqual(json.loads(self.bes("--json", "submit", *command[1:]).stdout), {"id": 1, "repeated": True})
        (self.folder / "f").write_text("two")
        changed = self.bes(*command, check=False)
        self.assertEqual((changed.returncode, changed.stdout, self.admin.ids("")), (1, "", [1]))
        self.assertIn("key 'k' was already used for job 1, whose input files", changed.stderr)

    def test_a_repeat_is_told_which_files_have_yet_to_come(self):
        beside = tag("besd:SubmitKey", "k") + AWAIT + tag("besd:AwaitFile", "g")
        self.admin.upload(self.admin.submit(job("true"), beside), "f", b"x")
        reply = self.admin.call("bes:CreateActivity", tag("bes:ActivityDocument", job("true") + beside))
        self.assertEqual((text(reply, "besd:Repeated"), find(reply, "besd:AwaitFile/text()")), ("true", ["g"]))
        self.assertFault("InvalidRequestMessage", "submit key", self.admin.submit, job("true"), tag("besd:InputDigest", "d"))


def heed_interrupts():
    """A test run in the background of a shell inherits SIGINT as ignored."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)
