"""Only what the cluster lacks is sent, and data is stored once, on both back ends."""
import hashlib
import json
import os
import random
import shutil

from support.relay import Relay
from support.service import run
from support.soap import find, job, tag, text, until
from support.work import WorkTest

LARGE = 2 << 20


def digest(content):
    return hashlib.sha256(content).hexdigest()


class SendingTest(WorkTest):
    def setUp(self):
        super().setUp()
        self.chance = random.Random(26)
        self.relay = Relay(self.service.port)
        self.addCleanup(self.relay.close)

    def sent_by(self, *arguments, settings=None):
        """The output of a job, and the bytes on the wire."""
        self.relay.take_count()
        bes = (self.service.bin / "bes", "--config", settings or self.service.state / "client.toml")
        result = run(*bes, "--endpoint", f"https://127.0.0.1:{self.relay.port}/bes", "run", *arguments, cwd=self.here)
        return result.stdout, self.relay.take_count()

    def stored(self, pattern):
        return sorted(self.service.state.glob("jobs/owner-*/" + pattern))


class Cache(SendingTest):
    def test_an_edit_sends_only_that_file_and_each_job_has_its_own_copy(self):
        for number in range(40):
            self.file(f"tree/{number % 4}/{number}", self.chance.randbytes(20_000))
        large = self.file("tree/large", self.chance.randbytes(LARGE), 0o750)
        self.file("tree/code", "one\n")
        spoil = "cat tree/code; sha256sum <tree/large; stat -c '%a %Y' tree/large; echo x | tee -a tree/large tree/0/0 >tree/code"
        expected = f"{digest(large.read_bytes())}  -\n750 {int(large.stat().st_mtime)}\n"
        output, size = self.sent_by("--in", "tree", "--", "sh", "-c", spoil)
        self.assertEqual((output, size > LARGE), ("one\n" + expected, True))

        self.file("tree/code", "two\n")
        (self.here / "tree/1").rename(self.here / "tree/moved")
        output, size = self.sent_by("--in", "tree", "--", "sh", "-c", spoil)
        self.assertEqual(output, "two\n" + expected)
        self.assertLess(size, 50_000)

    def test_a_waiting_job_keeps_its_files_and_the_cache_can_go_or_be_spoilt(self):
        first = self.chance.randbytes(LARGE)
        self.file("input", first)
        held = self.submit("--hold", "--in", "input", "--", "sha256sum", "input")
        for spoil in (lambda file: shutil.rmtree(file.parent.parent), lambda file: file.write_bytes(bytes(LARGE))):
            (cached,) = self.stored("cache/*")
            cached.chmod(0o600)
            spoil(cached)
            output, size = self.sent_by("--in", "input", "--", "sha256sum", "input")
            self.assertEqual((output.split()[0], size > LARGE), (digest(first), True))
        self.file("input", "later")
        self.bes("data", "rm", "cache")
        self.assertEqual(self.stored("cache/*"), [])
        self.bes("release", held)
        self.bes("wait", held)
        self.assertEqual(self.bes("logs", held).stdout.split()[0], digest(first))

    def test_a_change_that_keeps_the_size_and_the_time_is_sent(self):
        file = self.file("input", "one")
        stamp = file.stat()
        remembered = os.path.join(os.environ["XDG_CACHE_HOME"], "bes", "digests-" + digest(bytes(self.here))[:32])
        until(lambda: self.bes("submit", "--print-jsdl", "--data", "input", "--", "true") and os.path.exists(remembered))
        file.write_text("two")
        os.utime(file, ns=(stamp.st_atime_ns, stamp.st_mtime_ns))
        self.assertEqual(self.bes("run", "--in", "input", "--", "cat", "input").stdout, "two")

    def test_no_owner_learns_what_another_has(self):
        content = self.chance.randbytes(LARGE)
        self.file("input", content)
        self.bes("run", "--in", "input", "--data", self.file("reference", content[1:]), "--", "true")
        (data,) = self.admin.get("/api/v1/data")["data"]
        cert, key = self.service.issue("/CN=Bob")
        bob = self.service.client(cert, key)
        self.assertEqual(bob.get("/api/v1/data"), {"data": [], "cacheBytes": 0})
        self.assertEqual(bob.api("DELETE", f"data/{data['id']}")[0], 404)
        term = tag("besd:UsesData", data["id"])
        self.assertEqual((bob.ids(term), len(self.admin.ids(term))), ([], 1))
        self.assertEqual(bob.api("POST", "activities", {"command": ["true"], "data": f"x={data['id']}"})[0], 409)
        settings = self.service.client_settings("bob.toml", cert=cert, key=key)
        self.assertGreater(self.sent_by("--in", "input", "--data", "reference", "--", "true", settings=settings)[1], 2 * LARGE)

    def test_the_cache_keeps_what_was_used_last_within_its_bound(self):
        self.service.config.write_text(self.service.config.read_text() + f"staging.cache_bytes = {2 * LARGE}\n")
        self.service.restart()
        contents = {name: self.chance.randbytes(size) for name, size in zip("abcd", (LARGE, LARGE, LARGE, 3 * LARGE))}
        for name in "abacd":
            self.file(name, contents[name])
            self.assertEqual(self.bes("run", "--in", name, "--", "sha256sum", name).stdout.split()[0], digest(contents[name]))
        until(lambda: {file.name for file in self.stored("cache/*")} == {digest(contents[name]) for name in "ac"}, "a trim")
        until(lambda: self.admin.get("/api/v1/data")["cacheBytes"] == 2 * LARGE, "the size")

    def test_a_manifest_over_soap(self):
        entries = [{"name": "a/one", "size": 3, "sha256": digest(b"one")}, {"name": "link", "kind": "link", "target": "a/one"}]
        manifest = "".join(json.dumps(entry) + "\n" for entry in entries).encode()
        for missing in ([digest(b"one")], []):
            id = self.admin.submit(job("cat", "link"), tag("besd:AwaitManifest", "list"))
            self.assertEqual(find(self.admin.upload(id, "list", manifest), "besd:Missing/text()"), missing)
            for name in missing:
                self.assertFault("InvalidRequestMessage", "SHA-256", self.admin.upload, id, ".bes-contents/" + name, b"two")
                self.admin.upload(id, ".bes-contents/" + name, b"one")
                self.assertIsNone(self.admin.upload(id, "list", manifest[-1:], offset=len(manifest) - 1).get("complete"))
            self.assertEqual((self.admin.wait(id)[0], self.admin.read(id)), ("Finished", b"one"))

    def test_no_manifest_leads_out_of_the_jobs_folder(self):
        id = self.admin.submit(job("true"), tag("besd:AwaitManifest", "list"))
        link = {"name": "out", "kind": "link", "target": str(self.here)}
        for entries, words in (
            ([{"name": "../x", "kind": "folder"}], "line 1: '../x' is no plain name"),
            ([link, {"name": "out/x", "kind": "folder"}], "'out' is no folder"),
            ([{"name": "x", "size": 1, "sha256": "../" * 21 + "x"}], "needs a sha256"),
        ):
            manifest = "\n".join(map(json.dumps, entries)).encode()
            self.assertFault("InvalidRequestMessage", words, self.admin.upload, id, "list", manifest)
        self.assertFault("InvalidRequestMessage", "must end in", self.admin.upload, id, ".bes-contents/../../x.tar", b"")
        self.assertEqual((list(self.here.iterdir()), self.admin.status(id)[0]), ([], "Pending"))


class LeavingOut(SendingTest):
    def files_in_job(self, *options):
        return sorted(self.bes("run", *options, "--", "find", "-L", ".", "-type", "f", "-printf", "%P\\n").stdout.splitlines())

    def test_a_besignore_leaves_out_what_git_would(self):
        names = ("a", "b.log", "build", "x y", ".hid", "#c", "keep.log", "A")
        for folder in ("", "src/", "src/build.d/", "src/a.d/deep/", "docs/"):
            for name in names:
                self.file(folder + name, name)
        self.file("out/build/inner", "")
        patterns = ["*.log", "!keep.log", "build/", "/a", "src/**/a", "**/deep", "docs/*", "!docs/A", "\\#c", "#c", "x\\ y  "]
        patterns += ["*.d/", "[A-B]", "?.log", "src/", "!src/", "src/a.d/**", "!*/", "*", "a.d/deep/.hid", "**/build/**", "!a"]
        run("git", "init", "-q", "--separate-git-dir", self.service.folder / "git", cwd=self.here)
        (self.here / ".git").unlink()
        git = ("git", "--git-dir", self.service.folder / "git", "--work-tree", ".", "ls-files", "-o")
        for _ in range(4):
            self.file(".besignore", "\n".join(self.chance.sample(patterns, 6)))
            self.file("src/.besignore", "\r\n".join(self.chance.sample(patterns, 3)))
            kept = run(*git, "--exclude-per-directory=.besignore", cwd=self.here).stdout.splitlines()
            self.assertEqual(self.files_in_job("--in", "."), sorted(kept), (self.here / ".besignore").read_text())

    def test_a_named_path_is_sent_and_skip_has_the_last_word(self):
        for name in ("run.py", "a.log", "big/b.log", "big/c", "big/tmp/d", ".git/HEAD"):
            self.file(name, name)
        self.assertEqual(len(self.files_in_job("--in", ".")), 6)
        self.file(".besignore", "big/\n*.log\n".encode("utf-16"))
        self.assertEqual(self.files_in_job("--in", "*", "--in", "a.log"), ["a.log", "run.py"])
        self.assertEqual(self.files_in_job("--in", "big", "--in", "a.log", "--skip", "a.*", "--skip", "./big/tmp"), ["big/c"])
        self.assertEqual(self.files_in_job("--data", "big", "--skip", "tmp/"), ["big/b.log", "big/c"])

    def test_a_large_first_upload_names_its_largest_folders(self):
        self.file("project/.venv/lib/huge", b"v" * (30 << 20))
        self.file("project/results/old", b"r" * (5 << 20))
        self.file("project/run.py", "")
        said = self.bes("run", "--in", "project", "--", "true").stderr
        self.assertIn("the largest: project/.venv/ (30M), project/results/ (5M)\n", said.split("sent ")[0])
        self.assertNotIn("largest", self.bes("run", "--in", "project", "--", "true").stderr)


class Data(SendingTest):
    def setUp(self):
        super().setUp()
        self.content = self.chance.randbytes(LARGE)
        self.file("ref/genome", self.content)
        self.file("ref/notes", "first\n")

    def sets(self):
        return json.loads(self.bes("--json", "data").stdout)["data"]

    def test_it_is_sent_once_and_all_read_one_copy(self):
        look = ("sh", "-c", "stat -L -c '%i %a' ref/genome ref; ls")
        self.file("run.py", "")
        output, size = self.sent_by("--in", ".", "--data", "ref", "--array", "1-3", "--", *look)
        self.assertRegex(output, r"^(\d+ 444\n\d+ 555\nref\nrun.py\n)\1\1$")
        self.assertTrue(LARGE < size < 1.2 * LARGE, size)
        os.utime(self.here / "ref/genome")
        again, size = self.sent_by("--data", "ref", "--in", "run.py", "--", *look)
        self.assertEqual((again * 3, size < 50_000), (output, True))
        self.assertEqual([(one["name"], one["files"], one["bytes"]) for one in self.sets()], [("ref", 2, LARGE + 6)])
        self.assertEqual(self.bes("get", self.jobs()[-1]["id"]).stdout, "")

    def test_a_changed_set_is_a_new_one_that_shares_the_rest(self):
        look = ("sh", "-c", "stat -L -c %i ref/genome; cat ref/notes")
        waiting = self.submit("--hold", "--data", "ref", "--", *look)
        self.file("ref/notes", "second\n")
        output, size = self.sent_by("--data", "ref", "--", *look)
        self.assertLess(size, 50_000)
        self.assertRefused("several versions", "data", "rm", "ref")
        new, old = self.sets()
        self.assertEqual((new.get("neededBy"), old["neededBy"]), (None, waiting))
        self.assertRefused(f"job {waiting} still needs", "data", "rm", old["id"], new["id"][:8])
        self.service.restart()
        self.bes("release", waiting)
        self.bes("wait", waiting)
        self.assertEqual(self.bes("logs", waiting).stdout, output.replace("second", "first"))

        self.bes("wait", self.bes("rerun", waiting).stdout.strip())
        self.bes("data", "rm", "ref")
        self.assertEqual((self.sets(), self.stored("data/*")), ([], []))
        self.assertRefused("send it again with --data", "rerun", waiting)
        again = self.bes("rerun", waiting, "--data", "ref").stdout.strip()
        self.bes("wait", again)
        self.assertIn("second", self.bes("logs", again).stdout)

    def test_a_set_that_was_changed_by_force_is_made_whole(self):
        self.bes("run", "--data", "ref", "--", "sh", "-c", "chmod u+w ref/. ref/notes; echo later >ref/notes; touch ref/extra")
        output, size = self.sent_by("--data", "ref", "--", "sh", "-c", "ls ref/; cat ref/notes")
        self.assertEqual((output, size < 50_000), ("genome\nnotes\nfirst\n", True))

    def test_a_reruns_inputs_never_stand_in_for_its_data(self):
        first = self.submit("--in", "ref/notes", "--", "cat", "ref/notes")
        self.bes("wait", first)
        second = int(self.bes("rerun", first, "--data", "ref").stdout)
        self.bes("wait", second)
        self.file("ref/notes", "second\n")
        self.assertRefused("reads ref as data", "rerun", second, "--in", "ref/notes")
        third = int(self.bes("rerun", second, "--in", ".").stdout)
        self.bes("wait", third)
        self.assertEqual(self.bes("logs", third).stdout, "first\n")

        (stored,) = self.sets()
        self.bes("data", "rm", "ref")
        id = self.admin.submit(job("true", rest=tag("besd:Data", stored["id"], name="ref")), tag("besd:AwaitManifest", "list"))
        manifest = json.dumps({"name": "ref/notes", "size": 0, "sha256": digest(b"")}).encode()
        self.assertFault("InvalidRequestMessage", "other files under that name", self.admin.upload, id, "list", manifest)

    def test_a_job_that_takes_over_a_link_to_data_needs_that_data(self):
        first = self.submit("--data", "ref", "--", "true")
        self.bes("wait", first)
        second = self.submit("--hold", "--in-from", f"{first}:.", "--", "true")
        self.assertRefused(f"job {second} still needs", "data", "rm", "ref")

    def test_in_a_folder_of_ones_own_a_link_to_older_data_gives_way_unless_it_is_needed(self):
        folder = self.file("work/keep", "").parent
        read = ("--chdir", folder, "--data", "ref", "--", "cat", "ref/notes")
        self.bes("run", *read)
        waiting = self.submit("--hold", *read)
        self.file("ref/notes", "second\n")
        self.assertRefused(f"job {waiting} still needs", "run", *read)
        self.bes("cancel", waiting)
        self.assertEqual(self.bes("run", *read).stdout, "second\n")
        self.assertRefused("already has another 'ref'", "run", "--chdir", self.here, *read[2:])

    def test_skip_takes_any_spelling_of_a_path(self):
        for path in (self.here / "ref/genome", "../here/ref/genome", "./ref/genome"):
            self.assertEqual(self.bes("run", "--data", self.here / "ref", "--skip", path, "--", "ls", "ref/").stdout, "notes\n")
        self.assertRefused("leaves out all of it", "run", "--data", "ref", "--skip", "ref", "--", "true")

    def test_soap_and_json_name_a_set_by_its_id(self):
        self.bes("run", "--data", "ref/notes", "--", "true")
        (listed,) = find(self.admin.call("besd:ListData"), "besd:DataSet")
        self.assertEqual(dict(listed.attrib), {name: str(value) for name, value in self.sets()[0].items()})
        self.assertEqual(self.admin.output(job("cat", "a/b", rest=tag("besd:Data", listed.get("id"), name="a/b"))), b"first\n")
        fields = {"command": ["cat", "c"], "data": [f"c={listed.get('id')}"], "chdir": str(self.here)}
        self.file("c", "mine")
        id = self.admin.api("POST", "activities", fields)[1]["id"]
        self.assertEqual((self.admin.wait(id)[2], (self.here / "c").read_text()), ("start-failed", "mine"))
        self.assertEqual(text(self.admin.call("besd:RemoveData", tag("besd:Id", listed.get("id"))), "@bytes"), "6")

    def test_data_that_no_job_has_named_for_long_expires_with_the_jobs(self):
        self.bes("run", "--data", "ref/notes", "--", "true")
        waiting = self.submit("--hold", "--data", "ref/genome", "--", "true")
        self.service.config.write_text(self.service.config.read_text() + "jobs.keep_days = 0.00001\n")
        self.service.restart()
        until(lambda: [one.get("neededBy") for one in self.sets()] == [waiting], "the expiry")
        self.assertEqual(len(self.stored("data/*")), 1)
