"""The Python package sends inputs and fetches results, against the real service."""
import hashlib
import json
import os
import time
from pathlib import Path
from unittest import mock

from support.python_package import PythonTest, Relay, bes
from support.service import run
from support.soap import until

from bes.files import destination, digests, gathering


class Inputs(PythonTest):
    def names(self, inputs=(), data=(), skip=()):
        entries = gathering.gather(inputs, data, skip).entries
        return sorted(name for name, entry in entries.items() if entry.kind != "folder")

    def test_a_tree_arrives_as_it_is_and_is_sent_only_once(self):
        self.file("tree/run", "#!/bin/sh\necho ran\n", 0o755)
        self.file(os.fsdecode(b"tree/caf\xe9"), "latin\n")
        self.file("tree/nothing", "")
        large = self.file("tree/large", os.urandom(3 << 20))
        os.utime(large, (1e9, 1e9))
        Path("tree/empty").mkdir()
        Path("tree/inner").symlink_to("run")
        Path("tree/outer").symlink_to(self.file("elsewhere", "far\n"))
        relay = Relay(self)
        line = "cd tree; ./inner; cat caf* outer nothing; stat -c %Y large; stat -c %F empty inner outer; sha256sum <large"
        expected = "ran\nlatin\nfar\n1000000000\ndirectory\nsymbolic link\nregular file\n"
        expected += hashlib.sha256(large.read_bytes()).hexdigest() + "  -\n"
        for _ in range(2):
            self.assertEqual(self.finished(relay.client, wrap=line, inputs="tree").stdout(), expected)
        self.assertLess(relay.bytes_sent, 4 << 20)

    def test_besignore_agrees_with_git(self):
        names = "a.log keep.log b.txt #c d1 dx logs/a.log logs/b build/x src/build src/top top doc/a/b.pdf doc/c.pdf out/keep"
        for name in [*names.split(), "out/x", "sub/a.log", "sub/b.txt", "sub/deep/b.txt", ".hidden.log", "star*", "starry"]:
            self.file(name, "")
        top = "# c\n*.log\n!keep.log\n!logs\nbuild/\n!build/x\n/top  \n\\#c\nd[[:digit:]]\ndoc/**/*.pdf\nout/**\n!out/keep\n"
        for name in ("d-", "e.dat", "é.dat", "é.two", "ü.own"):
            self.file(name, "")
        self.file(".besignore", top + "star\\*\nd[[:punct:]]\n?.dat\n??.two\nü.*\n")
        self.file("sub/.besignore", "!a.log\r\n/b.txt\r\n")
        git = ("git", "-c", "core.quotePath=false", f"--git-dir={self.service.folder}/git", "--work-tree=.")
        run(*git, "init")
        self.assertEqual(self.names(["."]), run(*git, "ls-files", "-o", "--exclude-per-directory=.besignore").stdout.split())

    def test_what_is_named_and_what_is_skipped(self):
        for name in ("a.log", "a.txt", ".b.txt", "build/x", "build/y.log", "set/z.log", "set/t.tmp", "../far/f.log"):
            self.file(name, "")
        self.file(".besignore", "*.log\nbuild/\n")
        self.assertEqual(self.names(["a.log", "build", "../far"]), ["a.log", "build/x", "far/f.log"])
        self.assertEqual(self.names(["a.*", "**/x", "*.txt"]), ["a.txt"])
        self.assertEqual(self.names(["a.txt", "build/x", "set"], skip=["*.txt", "build", "!z.log", "*.tmp"]), ["set/z.log"])
        self.assertEqual(self.names(data=["set"], skip=["*.tmp"]), ["set/z.log"])
        self.assertRaisesRegex(bes.InputError, "all of the data", self.names, data=["set"], skip=["set"])
        self.assertRaisesRegex(bes.InputError, "current folder", self.names, data=["."])
        paths = [str(self.here / "set/t.tmp"), str(self.here / "a.txt"), "../far/"]
        self.assertEqual(self.names(["a.txt", "../far"], data=["set"], skip=paths), ["set/z.log"])
        self.assertRaisesRegex(bes.InputError, "both be called", self.names, ["a.txt", self.file("../far/a.txt", "")])
        self.assertRaisesRegex(bes.InputError, "overlap", self.names, data=["set", "set/z.log"])

    def test_the_command_leaves_out_the_same(self):
        for name in ("secret", "notes", "sub/notes", "build/a.csv", "build/b.log"):
            self.file(name, "")
        self.file(".besignore", "secret\r\nbuild/\r\n*.log\r\n".encode("utf-16"))
        listing = "find . -type f ! -name 'slurm-*' ! -name '.bes*'"
        options = ("--in", ".", "--in", "build/*", "--skip", "./notes")
        by_command = sorted(self.bes("run", *options, "--wrap", listing).stdout.split())
        self.assertEqual(by_command, ["./build/a.csv", "./sub/notes"])
        self.assertEqual(self.names([".", "build/*"], skip=["./notes"]), [".besignore", "build/a.csv", "sub/notes"])

    def test_data_is_stored_once_and_is_the_commands_too(self):
        self.file("deep/set/a", "one\n", 0o755)
        self.file("deep/set/b/c", "two\n")
        Path("deep/set/d").symlink_to("a")
        job = self.finished(wrap="cat deep/set/d deep/set/b/c; test -L deep/set", inputs=["."], data=["deep/set"])
        self.assertEqual(job.stdout(), "one\ntwo\n")
        self.bes("run", "--data", "deep/set", "--", "true")
        (stored,) = self.client.data()
        self.assertEqual((stored.state, stored.bytes), ("ready", 8))
        self.client.remove_data(stored.id)
        until(lambda: not self.client.data(), "the data to go")
        self.assertRaises(bes.ServiceError, self.client.remove_data, stored.id)

    def test_a_failed_upload_cancels_the_job_unless_it_has_the_users_key(self):
        def touch_the_input(request, answer):
            if request.path.endswith("/activities"):
                self.file("a", "same")
            return answer

        client = Relay(self, touch_the_input).client
        for key in (None, "mine"):
            os.utime(self.file("a", "same"), (1, 1))
            self.assertRaisesRegex(bes.InputError, "changed while", client.submit, command=["cat", "a"], inputs=["a"], key=key)
        cancelled, waiting = self.client.jobs(owner="")
        self.assertEqual((cancelled.state, waiting.state), ("Cancelled", "Pending"))
        job = self.finished(command=["cat", "a"], inputs=["a"], key="mine")
        self.assertEqual((job, job.stdout()), (waiting, "same"))
        self.file("a", "other")
        self.assertRaises(bes.ServiceError, self.client.submit, command=["cat", "a"], inputs=["a"], key="mine")

    def test_a_large_upload_names_its_folders(self):
        self.file("venv/big", bytes(33 << 20))
        self.file("genome", bytes(2 << 20))
        with self.assertLogs("bes", "WARNING") as logs:
            self.client.submit(command=["true"], inputs=["."], data=["genome"], hold=True)
        self.assertIn("sending 33.0 MiB, most of it in venv (33.0 MiB);", logs.output[0])

    def test_digests_are_remembered_once_a_file_has_settled(self):
        def digest():
            return digests.digest_of(file, digests.Stamp.of(file.stat()))

        file = self.file("large", bytes(1 << 20))
        with mock.patch.object(digests, "_read_digest", wraps=digests._read_digest) as reads:
            self.assertEqual((digest(), reads.call_count), (digest(), 1))
            self.assertEqual(reads.call_count, 2)
            with mock.patch("time.time_ns", lambda: int((time.time() + 3) * 1e9)):
                self.assertEqual({digest(), digest()}, {hashlib.sha256(bytes(1 << 20)).hexdigest()})
                self.assertEqual(reads.call_count, 3)
                file.write_bytes(b"x" * (1 << 20))
                os.utime(file, (1, 1))
                self.assertEqual(digest(), hashlib.sha256(file.read_bytes()).hexdigest())


class Results(PythonTest):
    def test_get_keeps_the_tree_and_replaces_nothing_unasked(self):
        self.file("input", "sent")
        line = "mkdir -p out/empty; echo 1 >out/a; chmod 750 out/a; touch -d @1000000000 out/a; echo 2 >'b ?#%'; "
        line += "ln -s a out/near; ln -s '../b ?#%' out/far; ln -s /etc out/outside; ln -s . out/o; ln -s o/../.. out/up"
        job = self.finished(command=["sh", "-c", line], inputs=["input"])
        with self.assertLogs("bes") as logs:
            fetched = job.get()
        top = Path(f"activity-{job.id}")
        self.assertEqual({str(path.relative_to(top)) for path in fetched}, {"b ?#%", "out/a", "out/near", "out/far", "out/o"})
        self.assertEqual(len(logs.output), 2)
        status = (top / "out/a").stat()
        self.assertEqual((status.st_mode & 0o777, status.st_mtime, os.readlink(top / "out/near")), (0o750, 1e9, "a"))
        self.assertTrue((top / "out/empty").is_dir())
        self.assertEqual(job.get(), fetched)

        (top / "out/a").write_text("edited")
        self.assertRaisesRegex(bes.FetchError, "out/a.*overwrite=True", job.get)
        self.assertEqual((top / "out/a").read_text(), "edited")
        job.get(overwrite=True)
        self.assertEqual((top / "out/a").read_text(), "1\n")

        job.get("out", "input", to="part")
        self.assertEqual((Path("part/out/far").is_symlink(), Path("part/out/far").read_text()), (False, "2\n"))
        self.assertEqual(Path("part/input").read_text(), "sent")
        self.assertEqual(job.get([]), [])
        self.assertRaisesRegex(bes.FetchError, "has no file", job.get, "*.csv")
        self.assertRaisesRegex(bes.InputError, "inside the job's folder", job.get, "../x")

        Path("trap").mkdir()
        Path("aside").mkdir()
        Path("trap/out").symlink_to("../aside")
        self.assertRaisesRegex(bes.FetchError, "through a link", job.get, to="trap", overwrite=True)
        self.assertEqual(os.listdir("aside"), [])
        job.remove_files()
        self.assertRaisesRegex(bes.FetchError, "deleted", job.get)

    def test_a_later_get_skips_refreshes_and_keeps_edits(self):
        relay = Relay(self)
        script, gate = self.gated("echo longer | tee grows >edited")
        job = relay.client.submit(wrap="for f in same grows edited .bes-fetched; do echo 1 >$f; done; echo ready; " + script)
        until(lambda: "ready" in job.stdout(), "the first files")
        job.get()
        top = Path(f"activity-{job.id}")
        (top / "edited").write_text("mine")
        gate.touch()
        with self.assertRaisesRegex(bes.FetchError, "^left out 'edited'[^\n]*$"):
            job.wait(60).get()
        self.assertEqual([(top / name).read_text() for name in ("grows", "edited")], ["longer\n", "mine"])
        (top / "edited").unlink()
        fetched = job.get()
        relay.requests.clear()
        self.assertEqual((job.get(), [request for request in relay.requests if "contents" in request]), (fetched, []))
        self.assertRaisesRegex(bes.FetchError, "another job", self.client.job(job.id).get)

    def test_jobs_that_share_a_folder_do_not_replace_each_others_files(self):
        first, second = [self.client.submit(wrap=f"echo {word} >out; touch -d @9 out {word}") for word in "ab"]
        first.wait(60).get(to="both")
        self.assertRaisesRegex(bes.FetchError, "'out'.*overwrite=True", second.wait(60).get, to="both")
        self.assertEqual((Path("both/out").read_text(), Path("both/b").exists()), ("a\n", True))

    def test_a_mended_element_has_no_files_of_its_failed_run(self):
        array = self.client.submit(wrap="echo bad | tee out edited >part; ln -s part link; false", array="1-2").wait(60)
        own = Path(f"activity-{array.id}")
        self.bes("get", array.id)
        array.get(to="whole")
        array.get("[ope]*", "link", to="some")
        for top in (own, Path("whole"), Path("some")):
            (top / "1/edited").write_text("mine")
        rerun_id = array.rerun(failed=True, wrap="echo good >out").elements()[0].id
        array.wait(60)
        for top, patterns in ((own, []), (Path("whole"), []), (Path("some"), ["o*"])):
            with self.assertLogs("bes") as logs:
                array.get(*patterns, to=top)
                array.get(*patterns, to=top)
            self.assertEqual(len(logs.output), 1)
            self.assertEqual({path.name: path.read_text() for path in top.glob("1/[!s]*")}, {"out": "good\n", "edited": "mine"})
            aside = top.glob(f".bes-earlier/1-before-{rerun_id}/[!s]*")
            self.assertEqual({path.name: path.read_text() for path in aside}, dict.fromkeys(["out", "part", "link"], "bad\n"))
        record = (own / ".bes-fetched").read_text()
        self.assertIn(f"\nhas activity {rerun_id}\n", record)
        self.bes("get", array.id)
        self.assertEqual((own / ".bes-fetched").read_text(), record)

    def test_no_name_in_a_listing_leads_out(self):
        names = ["../up", f"{self.here}/absolute", "a/../../up", "..\\up", "C:\\up", "\\\\host\\share"]

        def add_names(request, answer):
            if not request.path.endswith("/files"):
                return answer
            return json.dumps({"files": [{"name": name, "kind": "folder", "mode": "755"} for name in names]}).encode()

        with self.assertRaises(bes.FetchError) as caught:
            Relay(self, add_names).client.submit(command=["true"], hold=True).get(to="inner")
        self.assertEqual(str(caught.exception).count("leads out"), len(names))
        self.assertEqual(os.listdir(), [])
        for name in ("C:up", "a:stream", "a\\b", "sub/NUL.txt", ".. ", "a."):
            destination.require_safe_name(name, is_windows=False)
            self.assertRaises(bes.FetchError, destination.require_safe_name, name, is_windows=True)

    def test_a_broken_download_goes_on_or_leaves_nothing(self):
        ranges = []

        def break_off(request, answer):
            if not request.path.endswith("/files/large"):
                return answer
            ranges.append(request.headers["Range"])
            request.claimed_length = len(answer)
            return answer[: 2 << 20]

        job = self.finished(command=["sh", "-c", "seq 600000 >large"])
        relay = Relay(self, break_off)
        impatient = self.connect(config=self.service.folder / "python.toml", retry_seconds=0)
        self.assertRaises(bes.Unreachable, impatient.job(job.id).get, "large")
        self.assertEqual(os.listdir(), [])
        (file,) = relay.client.job(job.id).get("large")
        self.assertEqual(file.read_text(), run("seq", 600000).stdout)
        self.assertRegex(ranges[-1], "bytes=[1-9]")
