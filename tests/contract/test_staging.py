"""Staging, against real HTTP, FTP and SSH servers on loopback. This runs on both back ends."""
import os

from support.service import ME, run
from support.soap import job, shell, tag, until
from support.staging import BIG, DELETE, StagingTest, credential, flag, staging


class Staging(StagingTest):
    def test_http_and_https_in_and_out(self):
        self.serve()
        for server, url in (self.web(), self.web(tls=True)):
            server.files["/run"] = b"#!/bin/sh\ncat deep/er/a >out\n"
            transfers = (
                staging("deep/er/a", f"{url}/to/{url}/a") + staging("run", url + "/run") + staging("out", None, url + "/out")
            )
            self.admin.output(job("run", rest=transfers))
            self.assertEqual(server.files["/out"], b"A\n")

    def test_ftp_and_ftps_with_a_credential_that_is_never_kept(self):
        self.serve()
        (self.folder / "in").write_text("by ftp\n")
        address = self.ftp(permissions="elradw")
        script, gate = self.gated()
        login = credential("ann", "p@ss word")
        transfers = staging("f", f"ftp://ann:p%40ss%20word@{address}/in") + staging(
            "f", None, f"ftps://{address}/out", login
        )
        id = self.admin.submit(
            shell(script, rest=transfers + staging("f", None, f"ftp://{address}/out", login + flag("append")))
        )
        until(lambda: self.sub_state(id) == "Executing")
        self.service.besd("backup", self.folder / "copy")
        document = self.service.bes("show", id).stdout.encode()
        self.assertIn(b"********", document)
        self.service.restart()
        gate.touch()
        self.assertEqual(self.admin.wait(id)[0], "Finished", self.admin.reason(id))
        self.assertEqual((self.folder / "out").read_text(), "by ftp\n" * 2)
        self.assertIn(
            "dontOverwrite", self.failure(staging("out", None, f"ftp://{address}/in", login + flag("dontOverwrite")))
        )
        until(lambda: not list((self.service.state / "credentials").iterdir()), "the credentials to be erased")
        self.service.stop()
        kept = [file for file in self.service.state.rglob("*") if file.is_file()] + [
            self.folder / "copy",
            self.folder / "log",
        ]
        for content in [document] + [file.read_bytes() for file in kept]:
            self.assertNotRegex(content, b"ss word|ss%20word")

    def test_sftp_and_scp(self):
        self.serve()
        port = self.sshd()
        (self.folder / "in").write_bytes(BIG)
        login, place = credential(ME, "sesame"), f"127.0.0.1:{port}{self.folder}"
        self.assertIn("known_hosts", self.failure(staging("f", f"sftp://{place}/in", None, login)))
        self.trust_sshd(port)
        for scheme in ("sftp", "scp"):
            self.admin.output(job(rest=staging("f", f"{scheme}://{place}/in", f"{scheme}://{place}/{scheme}.out", login)))
            self.assertEqual((self.folder / f"{scheme}.out").read_bytes(), BIG)

    def test_files_creation_flags_and_deletion(self):
        self.serve()
        (self.folder / "in").write_text("x")
        source, target = f"file://{self.folder}/in", f"file://{self.folder}/out"
        transfers = staging("f", source) + staging(
            "f", source, target, flag("append") + tag("jsdl:DeleteOnTermination", "true")
        )
        for _ in range(2):
            id = self.admin.submit(shell("exit 3", rest=transfers))
            self.assertEqual(self.admin.wait(id), ("Failed", "3", "exit-code"))
        self.assertEqual((self.folder / "out").read_text(), "xxxx")
        self.assertFault("InvalidRequestMessage", "No such file", self.admin.read, id, name="f")
        self.assertIn(
            "dontOverwrite", self.failure(staging("f", source) + staging("f", source, None, flag("dontOverwrite")))
        )
        self.assertIn("dontOverwrite", self.failure(staging("out", None, target, flag("dontOverwrite"))))
        self.assertFault(
            "InvalidRequestMessage", "inside the job's folder", self.admin.submit, job(rest=staging("../f", source))
        )

    def own_directory(self, *names):
        place = self.folder / "mine"
        place.mkdir()
        for name in names:
            (place / name).write_text("a year's results")
        (self.folder / "in").write_text("x")
        return place, tag("posix:WorkingDirectory", place)

    def test_deletion_takes_only_what_the_job_made(self):
        self.serve()
        place, there = self.own_directory("named", "overwritten", "appended", "reached")
        source = f"file://{self.folder}/in"
        transfers = "".join(staging(name, more=DELETE) for name in ("named", "appended", "made", "uploaded"))
        transfers += staging("overwritten", source, more=DELETE) + staging("./fetched", source)
        transfers += staging("fetched", more=DELETE)
        id = self.admin.submit(
            shell("echo >made; echo >>appended", application=there, rest=transfers), tag("besd:AwaitFile", "uploaded")
        )
        self.admin.upload(id, "uploaded", b"x")
        self.assertEqual(self.admin.wait(id)[0], "Finished")
        inside = tag("posix:WorkingDirectory", "sub")
        swap = f"cd ..; rmdir sub; ln -s {place} sub"
        self.admin.output(shell(swap, application=inside, rest=staging("reached", more=DELETE)))
        self.assertEqual(sorted(os.listdir(place)), ["appended", "named", "overwritten", "reached"])

    def test_deletion_spares_an_older_file_that_the_job_gave_a_new_name(self):
        self.serve()
        place, there = self.own_directory("renamed")
        (place / "old").mkdir()
        (place / "old/behind").touch()
        knows_births = run("stat", "-c", "%W", place).stdout.strip() != "0"
        transfers = staging("link/behind", more=DELETE) + staging("new-name", more=DELETE)
        self.admin.output(shell("ln -s old link; mv renamed new-name", application=there, rest=transfers))
        self.assertEqual(((place / "old/behind").exists(), (place / "new-name").exists()), (True, knows_births))

    def test_a_relative_target_stays_in_a_directory_with_an_odd_name(self):
        self.serve()
        place = self.folder / "w#1?%41"
        place.mkdir()
        transfers = staging("made", None, "file://./saved", DELETE)
        self.admin.output(shell("echo x >made", application=tag("posix:WorkingDirectory", place), rest=transfers))
        self.assertEqual(os.listdir(place), ["saved"])

    def test_deletion_after_a_failed_stage_in_spares_what_was_there(self):
        self.serve()
        place, there = self.own_directory("data")
        source = f"file://{self.folder}/in"
        transfers = staging("data", source, more=flag("dontOverwrite") + DELETE)
        # Files go in the order of their elements, so once the last is gone the first has been judged.
        transfers = staging("data", more=DELETE) + staging("last", source, more=DELETE) + transfers
        self.assertEqual(self.admin.wait(self.admin.submit(job("true", application=there, rest=transfers)))[2], "staging")
        until(lambda: not (place / "last").exists(), "the deletion")
        self.assertEqual((place / "data").read_text(), "a year's results")

    def test_deletion_spares_an_output_that_was_not_saved(self):
        self.serve()
        place, there = self.own_directory()
        _, url = self.web()
        nowhere, saved = f"file://{self.folder}/in/is/no/folder", f"file://{self.folder}/saved"
        transfers = staging("./twice", None, nowhere) + staging("twice", None, saved, DELETE)
        transfers += staging("link", None, nowhere) + staging("linked", more=DELETE)
        transfers += staging("itself", None, f"file://{place}/itself", DELETE) + staging("good", None, saved, DELETE)
        transfers += staging("undecided", None, url + "/undecided", DELETE)
        script = "touch twice linked itself good undecided; ln -s linked link"
        self.assertEqual(self.admin.wait(self.admin.submit(shell(script, application=there, rest=transfers)))[2], "staging")
        self.assertEqual(sorted(os.listdir(place)), ["itself", "link", "linked", "twice", "undecided"])

        transfers = staging("result", None, saved, DELETE) + staging("scratch", more=DELETE)
        id = self.admin.submit(shell("touch result scratch; sleep 600", application=there, rest=transfers))
        until((place / "scratch").exists)
        self.admin.terminate(id)
        until(lambda: not (place / "scratch").exists(), "the deletion")
        self.assertTrue((place / "result").exists())

    def test_failures_name_the_file_and_the_cause(self):
        self.serve(", retries = 1, max_bytes = 100000, max_seconds = 2")
        server, url = self.web()
        self.assertRegex(
            self.failure(staging("wanted", url + "/none?token=secret")), "'wanted' in from http://127.0.0.1: .*404$"
        )
        os.mkfifo(self.folder / "pipe")
        self.assertIn("not a regular file", self.failure(staging("f", f"file://{self.folder}/pipe")))
        self.assertRegex(self.failure(staging("never-made", None, url + "/x")), "'never-made'.*No such file")
        self.assertIn("staging.max_bytes", self.failure(staging("f", url + "/big")))
        self.assertIn("staging.max_seconds", self.failure(staging("f", url + "/stall")))
        self.assertIn("503", self.failure(staging("f", url + "/busy")))
        self.assertEqual([path for path, _, _ in server.asked].count("/busy"), 2)

    def test_the_sites_rules_cover_redirects(self):
        self.serve(', schemes = ["http", "file"], hosts = ["127.0.0.1"]')
        server, url = self.web()
        other_server, other = self.web()
        by_name = url.replace("127.0.0.1", "localhost")
        self.assertFault("UnsupportedFeature", "staging.hosts", self.admin.submit, job(rest=staging("f", by_name + "/a")))
        self.assertFault("UnsupportedFeature", "staging.schemes", self.admin.submit, job(rest=staging("f", "ftp" + url[4:])))
        self.assertIn("staging.hosts", self.failure(staging("f", f"{url}/to/{by_name}/a")))
        self.assertIn("redirects to the scheme", self.failure(staging("f", f"{url}/to/file://{self.folder}/ca.pem")))
        self.admin.output(job(rest=staging("f", f"{url}/to/{other}/a", None, credential("ann", "x"))))
        self.assertEqual((server.asked[-1][2], other_server.asked[-1][2]), ("Basic YW5uOng=", None))

    def test_the_resolved_address_is_judged(self):
        self.prepare("staging.allow_loopback = false").start()
        server, url = self.web()
        self.assertIn("loopback", self.failure(staging("f", url.replace("127.0.0.1", "localhost") + "/a")))
        self.assertEqual(server.asked, [])

    def test_a_transfer_resumes_survives_a_restart_and_stops_on_terminate(self):
        self.serve()
        server, url = self.web()
        id = self.admin.submit(job(rest=staging("f", url + "/cut")))
        self.admin.wait(id)
        self.assertEqual((self.admin.read(id, name="f"), server.asked[-1][1]), (BIG, "bytes=1000-"))
        kept, cancelled = (self.admin.submit(job("true", rest=staging("f", url + "/stall"))) for _ in range(2))
        until(lambda: len(server.asked) == 4)
        self.service.restart()
        self.assertEqual(self.sub_state(kept), "Staging-In")
        self.assertEqual(self.admin.terminate(cancelled), "true")
        server.released.set()
        self.assertEqual(self.admin.wait(kept)[0], "Finished")
        self.assertEqual(self.admin.read(kept, name="f"), BIG)

    def test_awaited_files(self):
        self.serve(", await_seconds = 3")
        id, late = (self.admin.submit(job("cat", "a"), tag("besd:AwaitFile", "a")) for _ in range(2))
        self.admin.upload(id, "a", b"12", last=False)
        self.assertEqual(self.admin.status(id), ("Pending", "", "waiting"))
        self.assertFault("InvalidRequestMessage", "only 2 bytes", self.admin.upload, id, "a", b"x", 5)
        self.assertFault("InvalidRequestMessage", "does not await", self.admin.upload, id, "b", b"x")
        self.admin.upload(id, "a", b"34", 2)
        self.admin.wait(id)
        self.assertEqual(self.admin.read(id), b"1234")
        self.assertEqual(self.admin.wait(late), ("Failed", "", "staging"))

    def test_an_upload_that_goes_on_is_not_given_up(self):
        self.serve(", await_seconds = 3")
        slow, idle = (self.admin.submit(job("cat", "a"), tag("besd:AwaitFile", "a")) for _ in range(2))

        def idle_one_has_failed():
            self.admin.upload(slow, "a", b"12", last=False)
            return self.admin.status(idle)[0] == "Failed"

        until(idle_one_has_failed, "the limit")
        self.admin.upload(slow, "a", b"34", 2)
        self.assertEqual((self.admin.wait(slow)[0], self.admin.read(slow)), ("Finished", b"1234"))

    def test_bes_moves_a_users_own_files(self):
        self.serve()
        (self.folder / "big").write_bytes(BIG * 5)
        (self.folder / "empty").touch()
        result = self.service.bes(
            *"run --in big --in empty --out copy -- sh -c".split(), "cat big empty >copy", cwd=self.folder
        )
        self.assertIn("sent big: 5M of 5M (100%)", result.stderr)
        self.assertEqual((self.folder / "copy").read_bytes(), BIG * 5)
        id = self.admin.ids("<af:Owner/>")[0]
        self.service.bes("get", "--inputs", id, cwd=self.folder)
        self.assertEqual(sorted(os.listdir(self.folder / f"activity-{id}")), [".bes-fetched", "big", "copy", "empty"])
