"""Folders and patterns through bes, and a job's files as plain HTTP bodies."""
import io
import json
import os
import pty
import random
import socket
import subprocess
import tarfile
import threading

from support.soap import job, shell, tag
from support.work import WorkTest


def tree(folder):
    def described(path):
        if path.is_symlink():
            return os.readlink(path)
        return path.stat().st_mode & 0o777, path.is_file() and path.read_bytes()

    return {str(path.relative_to(folder)): described(path) for path in folder.rglob("*")}


class Folders(WorkTest):
    def test_a_folder_goes_there_and_back_as_it_is(self):
        self.file("data/run.sh", "#!/bin/sh\n", 0o755)
        self.file("data/deep/ odd\nname", "x", 0o600)
        self.file("data/deep/large", random.Random(1).randbytes(3 << 20), 0o444)
        self.file("data/nothing", "")
        (self.here / "data/empty").mkdir(0o700)
        (self.here / "data/link").symlink_to("deep/large")
        (self.here / "data/broken").symlink_to("/no/where")
        self.bes("run", "--in", "data/", "--out", "copy", "--", "cp", "-a", "data", "copy")
        self.assertEqual(tree(self.here / "copy"), tree(self.here / "data"))
        self.assertEqual(len(tree(self.here / "copy")), 8)

    def test_patterns(self):
        for name in ("a.csv", "b.csv", "c.txt"):
            self.file(name, name)
        self.bes("run", "--in", "*.csv", "--out", "*.out", "--", "sh", "-c", "ls >all.out; >.hidden.out; >other")
        self.assertEqual((self.here / "all.out").read_text(), "a.csv\nall.out\nb.csv\n")
        self.bes("get", 1, "[ab].csv", "--to", "back")
        self.assertEqual(set(tree(self.here)), {"a.csv", "b.csv", "c.txt", "all.out", "back", "back/a.csv", "back/b.csv"})
        self.assertRefused("matches none", "submit", "--in", "*.none", "--", "true")
        self.assertRefused("*.none", "get", 1, "*.none")

    def test_get_leaves_out_inputs_that_have_not_changed(self):
        for name in ("same", "changed", "data/same"):
            self.file(name, "1")
        self.bes("run", "--in", "same", "--in", "changed", "--in", "data", "--", "sh", "-c", "printf 2 >changed; >data/new")
        self.assertEqual(self.bes("get", 1).stdout.split(), ["activity-1/changed", "activity-1/data/new"])
        self.assertEqual(len(self.bes("get", "--inputs", 1).stdout.split()), 4)

    def test_a_fetch_keeps_the_users_own_edits_and_links(self):
        self.file("data/code", "sent")
        (self.here / "scratch").mkdir()
        (self.here / "results").symlink_to("scratch")
        self.bes("run", "--in", "data", "--out", "results/*.csv", "--", "sh", "-c", "mkdir results; >results/a.csv; >data/new")
        self.file("data/code", "edited")
        self.bes("get", 1, "data")
        self.assertEqual((self.here / "data/code").read_text(), "edited")
        self.assertEqual(set(tree(self.here)), {"data", "data/code", "data/new", "results", "scratch", "scratch/a.csv"})

    def test_a_link_from_an_earlier_fetch_leads_nothing_astray(self):
        self.bes("run", "--", "ln", "-s", self.here, "way")
        self.bes("run", "--", "sh", "-c", "mkdir way; >way/file")
        self.bes("get", 1, ".", "--to", "both")
        for option in ((), ("--overwrite",)):
            self.assertRefused("'both/way': it is a link", "get", 2, ".", "--to", "both", *option)
        self.assertEqual(set(tree(self.here)), {"both", "both/way"})

    def test_an_archive_cannot_write_outside_the_folder(self):
        packed = io.BytesIO()
        with tarfile.open(fileobj=packed, mode="w") as archive:
            link = tarfile.TarInfo("way")
            link.type, link.linkname = tarfile.SYMTYPE, str(self.here)
            for member in (link, tarfile.TarInfo("way/through"), tarfile.TarInfo("../../../../here/up")):
                archive.addfile(member)
        id = self.admin.submit(job("true"), tag("besd:AwaitArchive", "all.tar"))
        self.assertFault("InvalidRequestMessage", "unpacked", self.admin.upload, id, "all.tar", packed.getvalue())
        self.assertEqual((tree(self.here), self.admin.status(id)[0]), ({}, "Pending"))

    def test_progress_shows_on_a_terminal(self):
        self.file("large", bytes(20 << 20))
        command = ("run", "--in", "large", "--out", "copy", "--", "cp", "large", "copy")
        self.assertEqual(self.bes(*command).stderr.count("%"), 2)
        self.file("large", b"1" + bytes(20 << 20))
        ours, theirs = pty.openpty()
        bes = [self.service.bin / "bes", "--config", self.service.state / "client.toml"]
        subprocess.run([*bes, *command], cwd=self.here, stderr=theirs, check=True)
        self.assertRegex(os.read(ours, 1 << 16).decode(), r"(?s)sent large: [^%]*\(\d\d%.*fetched copy: [^%]*\(\d\d%")
        for end in (ours, theirs):
            os.close(end)

    def breaking_relay(self, most):
        """Passes connections on to the service, and breaks each after so many bytes. Gives its port, and their count."""
        listener = socket.create_server(("127.0.0.1", 0))
        self.addCleanup(listener.close)
        self.addCleanup(listener.shutdown, socket.SHUT_RDWR)
        passed = []

        def pump(source, sink):
            count = 0
            try:
                while count < most and (data := source.recv(1 << 16)):
                    sink.sendall(data)
                    count += len(data)
                    passed.append(len(data))
                sink.shutdown(socket.SHUT_RDWR)
                source.shutdown(socket.SHUT_RDWR)
            except OSError:
                pass
            source.close()

        def accept():
            try:
                while True:
                    ends = listener.accept()[0], socket.create_connection(("127.0.0.1", self.service.port))
                    for pair in (ends, ends[::-1]):
                        threading.Thread(target=pump, args=pair, daemon=True).start()
            except OSError:
                pass

        threading.Thread(target=accept, daemon=True).start()
        return listener.getsockname()[1], passed

    def test_transfers_go_on_from_where_they_broke(self):
        data = random.Random(2).randbytes(24 << 20)
        self.file("large", data)
        port, passed = self.breaking_relay(10 << 20)
        self.bes(
            "--endpoint", f"https://127.0.0.1:{port}/bes", "run", "--in", "large", "--out", "copy", "--", "cp", "large", "copy"
        )
        self.assertTrue((self.here / "copy").read_bytes() == data)
        self.assertLess(sum(passed), 3 * len(data))


class Bodies(WorkTest):
    def visit(self, method, name, body=None, **headers):
        headers = {key.replace("_", "-"): value for key, value in headers.items()}
        return self.admin.http(method, f"/api/v1/activities/1/files/{name}", body, headers)

    def test_a_file_goes_up_whole_or_in_ranges(self):
        self.admin.submit(
            shell("cat 'a b/c' pieces; ./run"), "".join(tag("besd:AwaitFile", name) for name in ("a b/c", "pieces", "run"))
        )
        self.assertEqual(self.visit("PUT", "a%20b/c", b"whole ")[0], 200)
        self.assertEqual(self.visit("PUT", "run?mode=700", b"#!/bin/sh\necho ' ran'")[0], 200)
        self.assertEqual(self.visit("PUT", "pieces", b"012", Content_Range="bytes 0-2/6")[0], 202)
        self.service.restart()
        self.assertEqual(
            json.loads(self.visit("PUT", "pieces", b"", Content_Range="bytes */6")[1]), {"complete": False, "size": 3}
        )
        for name, sent in (
            ("pieces", "bytes 4-5/6"),
            ("pieces", "bytes 3-5/6"),
            ("pieces", "lines 1-2"),
            ("other", "bytes 0-1/2"),
        ):
            self.assertEqual(self.visit("PUT", name, b"45", Content_Range=sent)[0], 400, sent)
        self.assertEqual(self.visit("PUT", "pieces", b"345", Content_Range="bytes 3-5/6")[0], 200)
        self.assertEqual((self.admin.wait(1)[0], self.admin.read(1)), ("Finished", b"whole 012345 ran\n"))
        self.assertEqual(self.visit("PUT", "run", b"changed")[0], 409)

    def test_ranges_come_down(self):
        self.admin.output(shell("printf 0123456789 >n; >empty"))
        self.assertEqual(self.visit("GET", "empty"), (200, b""))
        for wanted, answer in (("2-4", (206, b"234")), ("7-", (206, b"789")), ("-2", (206, b"89")), ("8-99", (206, b"89"))):
            self.assertEqual(self.visit("GET", "n", Range="bytes=" + wanted), answer)
        version = self.admin.response.getheader("ETag")
        self.assertEqual(self.visit("GET", "n", Range="bytes=9-", If_Range=version), (206, b"9"))
        self.assertEqual(self.visit("GET", "n", Range="bytes=9-", If_Range='"older"'), (200, b"0123456789"))
        self.assertEqual(self.visit("GET", "n", Range="bytes=10-")[0], 416)

    def test_a_file_is_never_a_page(self):
        self.admin.output(shell("echo '<script>1</script>' >page.html"))
        self.visit("GET", "page.html")
        headers = [
            self.admin.response.getheader(name) for name in ("Content-Type", "Content-Disposition", "X-Content-Type-Options")
        ]
        self.assertEqual(headers, ["application/octet-stream", "attachment", "nosniff"])

    def test_nothing_leads_out_of_the_folder(self):
        self.admin.output(shell("ln -s /etc/passwd out; mkfifo pipe; mkdir folder; echo >file"))
        for name in ("out", "pipe", "folder", "../stdout", "%2e%2e/stdout", "%2fetc/passwd", "file%00"):
            self.assertEqual(self.visit("GET", name)[0], 400, name)
        self.assertEqual(self.visit("GET", "missing")[0], 404)
        listed = {one["name"]: one["kind"] for one in self.admin.get("/api/v1/activities/1/files")["files"]}
        self.assertEqual(listed, {"file": "file", "folder": "folder", "out": "link", "pipe": "other"})
