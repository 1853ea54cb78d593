"""A staged file is whole or untouched, and staging works as sites have it."""
import email.utils
import os
import pwd
import time

from support.proxy import ForwardProxy
from support.service import ME, run
from support.soap import job, shell, tag, until
from support.staging import BIG, Files, StagingTest, credential, flag, staging

OLD = email.utils.formatdate(1e9, usegmt=True)


class Scripted(Files):
    """Each GET is answered by the next of the server's `answers`. The last serves all that follow."""

    def do_GET(self):
        self.server.asked.append(self.headers["Range"])
        answers = self.server.answers
        (answers.pop(0) if len(answers) > 1 else answers[0])(self)

    def part(self, data, cut=None, heeds_if_range=True, **headers):
        start = int(self.headers["Range"][6:-1]) if self.headers["Range"] else 0
        if heeds_if_range and self.headers["If-Range"] not in headers.values():
            start = 0
        if start:
            headers["Content_Range"] = f"bytes {start}-{len(data) - 1}/{len(data)}"
        self.answer(206 if start else 200, data[start:][:cut], len(data) - start, **headers)


def sends(data, cut=None, **options):
    return lambda handler: handler.part(data, cut, **options)


class Folders(Files):
    """A WebDAV server, which stores nothing in a folder that it has not made."""

    def stores(self, content):
        has_parent = self.path.rstrip("/").rpartition("/")[0] + "/" in {"/", *self.server.files}
        if has_parent:
            self.server.files[self.path] = content
        self.answer(201 if has_parent else 409)

    def do_PUT(self):
        self.stores(self.rfile.read(int(self.headers["Content-Length"])))

    def do_MKCOL(self):
        self.stores(None)


class Downloads(StagingTest):
    def setUp(self):
        self.serve(", retries = 1")
        self.server, self.url = self.web(handler=Scripted)

    def fetched(self, *answers):
        self.server.answers, self.server.asked = list(answers), []
        id = self.admin.submit(job(rest=staging("f", self.url + "/f")))
        return self.admin.read(id, name="f") if self.admin.wait(id)[0] == "Finished" else self.admin.reason(id)

    def test_it_resumes_only_a_source_that_is_provably_the_same(self):
        old, new, now = b"A" * 1000, b"B" * 1000, email.utils.formatdate(time.time(), usegmt=True)
        for first, second in (
            ({"ETag": '"1"'}, {"ETag": '"2"'}),
            ({"ETag": '"1"'}, {"ETag": '"2"', "heeds_if_range": False}),
            ({"ETag": 'W/"1"'}, {"ETag": 'W/"1"'}),
            ({"Last_Modified": now}, {"Last_Modified": now}),
            ({}, {"heeds_if_range": False}),
        ):
            self.assertEqual(self.fetched(sends(old, 400, **first), sends(new, **second)), new, (first, second))
        self.assertEqual(self.fetched(sends(old, 400, ETag='"1"'), sends(new[:400], ETag='"2"')), new[:400])
        self.assertEqual(self.fetched(sends(old, 600, Last_Modified=OLD)), old)
        self.assertEqual(self.server.asked, [None, "bytes=600-"])

    def test_it_goes_on_for_as_long_as_it_advances(self):
        self.assertEqual(self.fetched(sends(BIG, 50_000, ETag='"1"')), BIG)
        self.assertGreater(len(self.server.asked), 20)
        self.assertRegex(self.fetched(sends(BIG, 50_000)), "bytes (remaining|missing)")

    def test_an_answer_that_is_not_the_file_is_a_failure(self):
        for status in (202, 204, 300, 304, 401, 416):
            self.assertIn(str(status), self.fetched(lambda handler: handler.answer(status)))
        half = self.fetched(lambda handler: handler.answer(206, b"half", Content_Range="bytes 0-3/8"))
        self.assertIn("only a part", half)


class Places(StagingTest):
    def setUp(self):
        self.serve(", retries = 0")
        self.mine = self.folder / "mine"
        self.mine.mkdir()
        (self.mine / "f").write_text("a year's results")
        self.there = tag("posix:WorkingDirectory", self.mine)

    def assertUntouched(self):
        until(lambda: os.listdir(self.mine) == ["f"], "the draft to go")
        self.assertEqual((self.mine / "f").read_text(), "a year's results")

    def test_a_cancelled_download_leaves_the_earlier_file(self):
        _, url = self.web()
        id = self.admin.submit(job("true", application=self.there, rest=staging("f", url + "/stall")))
        until(lambda: len(os.listdir(self.mine)) == 2, "the draft")
        self.admin.terminate(id)
        self.assertUntouched()

    def test_a_replaced_file_keeps_its_mode_and_its_links(self):
        (self.mine / "f").chmod(0o640)
        (self.mine / "link").symlink_to("f")
        self.admin.output(shell("echo new >out", rest=staging("out", None, f"file://{self.mine}/link")))
        self.assertEqual(((self.mine / "f").read_text(), (self.mine / "f").stat().st_mode & 0o777), ("new\n", 0o640))
        self.assertTrue((self.mine / "link").is_symlink())

    def test_appends_of_two_jobs_take_turns(self):
        appends = staging("f", None, f"file://{self.folder}/all", flag("append"))
        script, gate = self.gated()
        ids = [self.admin.submit(shell(f"head -c 30000000 /dev/zero >f; {script}", rest=appends)) for _ in range(4)]
        gate.touch()
        self.assertEqual({self.admin.wait(id)[0] for id in ids}, {"Finished"})
        self.assertEqual((self.folder / "all").stat().st_size, 4 * 30000000)

    def test_a_target_on_a_server_keeps_its_mode_and_its_link(self):
        port = self.sshd()
        self.trust_sshd(port)
        private, link = self.folder / "private", self.folder / "link"
        link.symlink_to("private")
        places = (
            (f"ftp://{self.ftp('elradwfmM')}", credential("ann", "p@ss word")),
            (f"sftp://127.0.0.1:{port}{self.folder}", credential(ME, "sesame")),
        )
        for place, login in places:
            for name in ("private", "link"):
                private.write_text("old")
                private.chmod(0o640)
                self.admin.output(shell("echo new >f", rest=staging("f", None, f"{place}/{name}", login)))
                self.assertEqual((private.read_text(), private.stat().st_mode & 0o777, link.is_symlink()), ("new\n", 0o640, True))

    def test_small_downloads_leave_the_disks_margin(self):
        self.small_disk(self.folder / "disk", 16)
        (self.folder / "piece").write_bytes(bytes(900_000))
        transfers = "".join(staging(f"f{number}", f"file://{self.folder}/piece") for number in range(20))
        id = self.admin.submit(job("true", application=tag("posix:WorkingDirectory", self.folder / "disk"), rest=transfers))
        self.admin.wait(id)
        self.assertIn("kept for everyone's small files", self.admin.reason(id))

    def test_a_target_on_a_full_disk_stays_as_it_was(self):
        self.mine = self.folder / "small"
        self.small_disk(self.mine, 8)
        (self.mine / "f").write_text("a year's results")
        for creation in ("overwrite", "append"):
            transfer = staging("out", None, f"file://{self.mine}/f", flag(creation))
            id = self.admin.submit(shell("head -c 9000000 /dev/zero >out", rest=transfer))
            self.assertEqual(self.admin.wait(id)[2], "staging")
            self.assertIn("disk is full", self.admin.reason(id))
            self.assertUntouched()

    def test_an_output_may_be_a_link_within_the_folder(self):
        for target in ("real", '"$PWD/real"'):
            self.admin.output(
                shell(f"echo {target} >real; ln -s {target} out", rest=staging("out", None, f"file://{self.mine}/f"))
            )
            self.assertTrue((self.mine / "f").read_text().endswith("real\n"))
        id = self.admin.submit(shell(f"ln -s {self.mine}/f out", rest=staging("out", None, f"file://{self.mine}/g")))
        self.admin.wait(id)
        self.assertIn("leads out", self.admin.reason(id))

    def replaces_by_renaming(self, base, login):
        """A second name of the old file would show any writing in place."""
        os.link(self.mine / "f", self.folder / "second-name")
        transfers = staging("out", None, f"{base}/mine/f", login)
        transfers += staging("out", None, f"{base}/mine/new/de ep/a%22b", login + flag("dontOverwrite"))
        self.admin.output(shell("echo new >out", rest=transfers))
        self.assertEqual((self.folder / "second-name").read_text(), "a year's results")
        found = {str(file.relative_to(self.mine)): file.read_text() for file in self.mine.rglob("*") if file.is_file()}
        self.assertEqual(found, {"f": "new\n", 'new/de ep/a"b': "new\n"})

    def test_file_targets(self):
        self.replaces_by_renaming(f"file://{self.folder}", "")

    def test_ftp_targets(self):
        self.replaces_by_renaming("ftp://" + self.ftp(), credential("ann", "p@ss word"))

    def test_an_ftp_server_that_renames_nothing(self):
        target = staging("out", None, f"ftp://{self.ftp(permissions='elradw')}/mine/f", credential("ann", "p@ss word"))
        self.admin.output(shell("echo new >out", rest=target))
        self.assertEqual((os.listdir(self.mine), (self.mine / "f").read_text()), (["f"], "new\n"))

    def test_sftp_and_scp_targets(self):
        port = self.sshd()
        self.trust_sshd(port)
        login, place = credential(ME, "sesame"), f"127.0.0.1:{port}{self.folder}"
        self.replaces_by_renaming("sftp://" + place, login)
        self.assertIn("missing folder", self.failure(staging("out", None, f"scp://{place}/no/such/f", login)))

    def test_sftp_removes_the_old_file_only_once_the_new_one_has_its_name(self):
        port = self.sshd("-P remove")  # So the last step is left undone.
        self.trust_sshd(port)
        login, base = credential(ME, "sesame"), f"sftp://127.0.0.1:{port}{self.folder}"
        self.admin.output(shell("echo new >out", rest=staging("out", None, base + "/mine/f", login)))
        found = {file.suffix: file.read_text() for file in self.mine.iterdir()}
        self.assertEqual(found, {"": "new\n", ".old": "a year's results"})
        self.failure(staging("out", None, base + "/mine", login))
        self.assertTrue(self.mine.is_dir())

    def test_webdav_folders_are_made(self):
        server, url = self.web(handler=Folders)
        self.admin.output(shell("echo new >out", rest=staging("out", None, url + "/one/two/f")))
        self.assertEqual(server.files["/one/two/f"], b"new\n")


class Sites(StagingTest):
    def test_each_ssh_key_is_tried_as_the_account(self):
        self.serve()
        port = self.sshd()
        self.trust_sshd(port)
        keys = self.folder / "home/.ssh"
        keys.mkdir(parents=True)
        for name, kind in (("id_ecdsa", "ecdsa"), ("id_ed25519", "ed25519"), ("id_rsa", "rsa"), ("id_work", "ed25519")):
            run("ssh-keygen", "-q", "-t", kind, "-N", "", "-f", keys / name)
        # besd gets its own list of accounts, in which this one has that home.
        (self.folder / "passwd").write_text(f"{ME}:x:{os.geteuid()}:{pwd.getpwnam(ME).pw_gid}::{keys.parent}:/bin/sh\n")
        self.service.wrapper = ["unshare", "-m", "sh", "-c", f'mount --bind {self.folder}/passwd /etc/passwd && exec "$@"', "-"]
        self.service.restart()
        (self.folder / "in").write_text("by key")
        transfer = staging("f", f"sftp://127.0.0.1:{port}{self.folder}/in")
        for name in ("id_ecdsa", "id_ed25519", "id_work"):
            (self.folder / "authorized").write_text((keys / f"{name}.pub").read_text())
            self.assertEqual(self.admin.output(job("cat", "f", rest=transfer)), b"by key")
        (self.folder / "authorized").write_text((keys / "id_rsa.pub").read_text())
        if "libssh2/1.10" in run("curl", "--version").stdout and "BESD_PROGRAMS" not in os.environ:
            self.assertIn("cannot use an RSA key", self.failure(transfer))
        else:
            self.assertEqual(self.admin.output(job("cat", "f", rest=transfer)), b"by key")

    def start_proxy(self):
        self.proxy = ForwardProxy(self)
        return self.proxy.url

    def change_staging(self, old, new):
        self.service.config.write_text(self.service.config.read_text().replace(old, new))
        self.service.restart()

    def test_a_proxy(self):
        self.serve()
        self.change_staging("}", f', proxy = "{self.start_proxy()}", no_proxy = ["local*"]}}')
        (server, url), (_, secure) = self.web(), self.web(tls=True)
        by_name = url.replace("127.0.0.1", "localhost")
        transfers = staging("a", url + "/a") + staging("b", secure + "/a") + staging("c", by_name + "/a")
        self.assertEqual(self.admin.output(job("cat", *"abc", rest=transfers + staging("a", None, url + "/out"))), b"A\n" * 3)
        for request in (f"GET {url}/a", f"CONNECT {secure[8:]}", f"PUT {url}/out"):
            self.assertIn(request, self.proxy.log())
        self.assertNotIn(by_name, self.proxy.log())

        # The proxy is no way round the site's rules.
        self.change_staging('"local*"', "")
        self.change_staging("allow_loopback = true", "allow_loopback = false")
        asked = len(server.asked)
        self.assertIn("loopback", self.failure(staging("f", by_name + "/a")))
        self.assertEqual(len(server.asked), asked)
