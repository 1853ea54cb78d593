"""The Python package's client, against the real service. BESD_PYTHON may name another Python for the manual's examples."""
import contextlib
import hashlib
import http.server
import json
import logging
import os
import re
import shutil
import ssl
import subprocess
import sys
import threading
import time
import tomllib
import unittest
import zipfile
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta
from pathlib import Path, PureWindowsPath
from unittest import mock

from support.proxy import ForwardProxy, Proxy, free_port
from support.service import ME, ServiceTest, as_account, run
from support.soap import until
from support.work import WorkTest

REPOSITORY = Path(__file__).resolve().parents[2]
sys.path.insert(0, str(REPOSITORY / "python"))

import bes  # noqa: E402
from bes.connection import discovery, pool  # noqa: E402
from bes.files import destination, digests, gathering  # noqa: E402

logging.getLogger("bes").addHandler(logging.NullHandler())


class Relay:
    """Stands between the package and the service. `change` may alter an answer, or give None to hang up in its place."""

    def __init__(self, test, change=lambda request, answer: answer):
        self.requests = requests = []
        self.bytes_sent = 0
        relay = self

        class Handler(http.server.BaseHTTPRequestHandler):
            protocol_version = "HTTP/1.1"
            disable_nagle_algorithm = True
            # `change` may set this, so that the answer breaks off.
            claimed_length = None
            # `change` may set this, in place of the service's status.
            status = None

            def do_GET(self):
                body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                requests.append(f"{self.command} {self.path}")
                relay.bytes_sent += len(body)
                passed = ("Content-Type", "Content-Range", "Idempotency-Key", "Range", "If-Range")
                upstream = test.service.client(test.service.settings["cert"], test.service.settings["key"])
                headers = {name: self.headers[name] for name in passed if name in self.headers}
                status, answer = upstream.http(self.command, self.path, body or None, headers)
                upstream.connection.close()
                self.status = status
                answer = change(self, answer)
                self.close_connection = answer is None or self.claimed_length is not None
                if answer is not None:
                    self.send_response(self.status)
                    self.send_header("Content-Length", self.claimed_length or len(answer))
                    self.send_header("ETag", upstream.response.getheader("ETag", ""))
                    self.end_headers()
                    self.wfile.write(answer)

            do_POST = do_PUT = do_DELETE = do_GET

            def log_message(self, *words):
                pass

        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(test.service.state / "server.crt", test.service.state / "server.key")
        server = test.enterContext(http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler))
        server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        test.addCleanup(server.shutdown)
        self.client = test.client_with(endpoint=f"https://127.0.0.1:{server.server_port}/bes")


class PythonTest(WorkTest):
    def setUp(self):
        super().setUp()
        self.home = self.service.folder / "home"
        self.settings_file = self.service.state / "client.toml"
        own = re.compile("BES_|XDG_|X509_|.*_proxy$", re.IGNORECASE)
        variables = {name: value for name, value in os.environ.items() if not own.match(name)}
        self.enterContext(mock.patch.dict(os.environ, variables, clear=True, HOME=str(self.home)))
        self.enterContext(contextlib.chdir(self.here))
        self.client = self.connect(config=self.settings_file)

    def connect(self, **options):
        return self.enterContext(bes.Client(**options))

    def client_with(self, **keys):
        return self.connect(config=self.service.client_settings("python.toml", **keys))

    def token(self, *options):
        return self.service.bes("token", "create", *options).stdout.strip()

    def finished(self, client=None, **fields):
        job = (client or self.client).submit(**fields).wait(60)
        self.assertEqual(job.state, "Finished", job.fields)
        return job

    def python(self, *arguments, program=sys.executable, env=None, **options):
        path = os.pathsep.join(filter(None, [str(REPOSITORY / "python"), os.environ.get("PYTHONPATH")]))
        variables = {**os.environ, "PYTHONPATH": path, "BES_CONFIG": str(self.settings_file), **(env or {})}
        return run(program, "-B", *arguments, env=variables, **options)


class Jobs(PythonTest):
    def test_a_job_from_its_submit_to_its_usage(self):
        script = self.file("job.sh", "#!/bin/sh\necho $1 $A; printf '\\377' >&2; exit 3\n")
        job = self.client.submit(script=script, arguments=["é"], env={"A": "b"}, cpus_per_task=1, time=timedelta(minutes=2))
        self.assertIs(job.wait(), job)
        self.assertEqual((job.state, job.exit_code, job.reason, job.name), ("Failed", 3, "exit-code", "job.sh"))
        self.assertIn("é b\n", job.stdout())
        self.assertIn(b"\xff", job.stdout(binary=True) + job.stderr(binary=True))
        self.assertEqual(job.usage().requested_seconds, 120)
        self.assertEqual(self.client.job(job.id), job)
        self.client.close()
        job.cancel()
        self.assertEqual(job.state, "Failed")

    def test_a_path_is_read_for_stdin_and_has_slashes_on_the_cluster(self):
        job = self.finished(command=[PureWindowsPath("/bin/cat")], stdin=self.file("words", "pear\n"))
        self.assertEqual(job.stdout(), "pear\n")

    def test_a_wait_is_a_long_poll_that_can_time_out(self):
        relay = Relay(self)
        job = relay.client.submit(command=["true"], hold=True)
        self.assertRaisesRegex(TimeoutError, "still Pending", job.wait, 1.5)
        self.assertEqual([request.partition("?")[2] for request in relay.requests[1:]], ["wait=1", "wait=0"])
        job.cancel()
        self.assertEqual(job.wait(0).state, "Cancelled")

    def test_mistakes_are_errors_and_make_no_job(self):
        self.file("latin.csv", b"A\n\xe9\n")
        mistakes = [
            ("cpu", {"cpu": 2}),
            ("twice", {"cpusPerTask": 1, "cpus_per_task": 1}),
            ("wrap=", {"command": "echo a"}),
            ("matches none", {"inputs": ["absent*"]}),
            ("neither is given", {"skip": ["*.log"]}),
            ("inputs=", {"in_": ["a"]}),
            ("save it as UTF-8", {"each": "latin.csv"}),
            ("cannot hold", {"name": object()}),
            (r"script=Path\('latin.csv'\)", {"script": "latin.csv"}),
            ("one line", {"key": "a\nb"}),
        ]
        for words, fields in mistakes:
            self.assertRaisesRegex(bes.Error, words, self.client.submit, **{"command": ["true"], **fields})
        self.assertRaisesRegex(bes.ServiceError, "colour", self.client.jobs, colour="red")
        self.assertRaisesRegex(bes.ServiceError, "colour", self.client.nodes, colour="red")
        self.assertRaisesRegex(bes.InputError, "empty list", self.client.jobs, ids=[])
        with self.assertRaises(bes.ServiceError) as caught:
            self.client.job(999999)
        self.assertEqual((caught.exception.status, caught.exception.code), (404, "not-found"))
        self.assertEqual(self.client.jobs(owner=""), [])

    def test_a_lost_answer_makes_no_second_job_and_spoils_no_upload(self):
        seen = set()

        def lose_each_first(request, answer):
            is_first = request.path not in seen
            seen.add(request.path)
            return None if is_first and request.command != "GET" else answer

        self.file("small", "x")
        self.file("large", os.urandom(2 << 20))
        job = self.finished(Relay(self, lose_each_first).client, wrap="cat small large | wc -c", inputs=["small", "large"])
        self.assertEqual(int(job.stdout()), (2 << 20) + 1)
        self.assertEqual([one.id for one in self.client.jobs(owner="")], [job.id])

    def test_a_submit_that_gives_up_names_its_key(self):
        Relay(self, lambda request, answer: None)
        impatient = self.connect(config=self.service.folder / "python.toml", retry_seconds=0)
        with self.assertRaises(bes.Unreachable) as caught:
            impatient.submit(command=["true"])
        (key,) = re.findall('key="(.*)"', str(caught.exception))
        job = self.client.submit(command=["true"], key=key)
        self.assertEqual(self.client.jobs(owner=""), [job])

    def test_calls_outlast_a_restart_and_an_outage_is_an_error(self):
        script, gate = self.gated("echo done")
        job = self.client.submit(wrap=script)
        until(lambda: job.state == "Running")
        with ThreadPoolExecutor() as threads, self.assertLogs("bes") as logs:
            ending = threads.submit(job.wait, 60)
            self.service.stop()
            impatient = self.connect(config=self.settings_file, retry_seconds=0)
            self.assertRaisesRegex(bes.Unreachable, "no answer from https://", impatient.jobs)
            self.assertRaisesRegex(TimeoutError, "unknown", job.wait, 0.1)
            listing = threads.submit(self.client.jobs, owner="")
            until(lambda: len(logs.output) >= 2, "both calls to be tried again")
            self.service.start()
            gate.touch()
            self.assertEqual((listing.result(), ending.result().stdout()), ([job], "done\n"))

    def test_an_array_is_mended_by_a_rerun(self):
        self.file("rows.csv", "WORD\r\neins\r\nzwölf\r\n".encode("utf-16"))
        mended = self.service.folder / "mended"
        array = self.client.submit(wrap=f"[ $WORD = eins -o -e {mended} ] && echo $WORD | tee out", each=Path("rows.csv"))
        self.assertEqual([(one.array_index, one.state) for one in array.wait().elements()], [(1, "Finished"), (2, "Failed")])
        mended.touch()
        self.assertEqual(len(array.rerun(failed=True).elements()), 1)
        self.assertEqual((array.wait(60).state, array.stdout()), ("Finished", "eins\nzwölf\n"))
        array.get("out")
        self.assertEqual([Path(index, "out").read_text() for index in "12"], ["eins\n", "zwölf\n"])


class Listings(PythonTest):
    settings = "limits.listed_entries = 20\n"

    def test_listings_take_the_filter_and_page(self):
        array = self.client.submit(command=["true"], array=range(1, 46), hold=True, name="many")
        ids = [job.id for job in self.client.jobs(array=array)]
        self.assertEqual(len(set(ids)), 45)
        self.assertEqual([job.id for job in self.client.jobs(array=array, newest_first=True, limit=30)], ids[::-1][:30])
        self.assertEqual([job.id for job in self.client.jobs(ids=range(ids[0], ids[3]), state=["Pending", "Failed"])], ids[:3])
        self.assertEqual(self.client.jobs(owner="", namePattern="m*", foldArrays=True), [array])
        self.assertEqual(self.client.jobs(start=datetime.now() + timedelta(minutes=5)), [])
        first = self.client.nodes()[0]
        self.assertEqual([node["name"] for node in self.client.nodes(name=first.name)], [first.name])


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


class Settings(PythonTest):
    def test_profiles_and_each_kind_of_login(self):
        self.service.user("ann")
        endpoint, authority = self.service.settings["endpoint"], Path(self.service.settings["ca"])
        cert, key = self.service.issue("/CN=bob")
        folder = self.home / ".config/bes"
        (folder / "hashed").mkdir(parents=True)
        shutil.copy(authority, folder / "hashed/ca.pem")
        run("openssl", "rehash", folder / "hashed")
        profiles = {
            "password": {"ca": "hashed", "user": "ann", "password": "secret of ann"},
            "certificate": {"ca_pem": authority.read_text(), "cert": cert, "key": key},
            "token": {"ca": "hashed/ca.pem", "token": self.token(), "user": "ann", "password": "wrong"},
            "untrusting": {"token": "unsent"},
        }
        text = 'profile = "password"\n'
        for name, keys in profiles.items():
            text += f'[profiles.{name}]\nendpoint = "{endpoint}"\n'
            text += "".join(f"{key} = {json.dumps(value)}\n" for key, value in keys.items())
        (folder / "client.toml").write_text(text)

        os.environ["BES_TOKEN"] = self.token()
        with self.assertLogs("bes") as logs:
            self.assertEqual(self.connect().whoami().owner, "ann")
        self.assertIn("$BES_TOKEN is ignored", logs.output[0])
        self.assertEqual(self.connect(profile="token").whoami().owner, self.client.whoami().owner)
        os.environ["BES_PROFILE"] = "certificate"
        self.assertIn("bob", self.connect().whoami().owner)
        self.assertRaisesRegex(bes.SettingsError, "cannot set up TLS", self.connect(profile="untrusting").whoami)
        self.assertRaisesRegex(bes.SettingsError, "no profile.*password, certificate", bes.Client, profile="absent")
        (folder / "client.toml").write_text(text + 'tokn = "x"\n')
        self.assertRaisesRegex(bes.SettingsError, "untrusting.tokn is not a setting", bes.Client)

    def test_three_variables_are_enough_and_a_token_goes_only_to_its_maker(self):
        self.file("broken.toml", "not TOML")
        authority = self.service.settings["ca"]
        proxy = Proxy(self)
        os.environ.update(BES_URL=proxy.endpoint.removesuffix("/bes"), BES_TOKEN=self.token() + "\n", BES_CONFIG="broken.toml")
        for os.environ["BES_CA"] in (authority, Path(authority).read_text()):
            self.assertEqual(self.connect().whoami(), self.client.whoami())
        until(lambda: len(proxy.requests()) == 4)
        os.environ["BES_TOKEN"] = "bes_of_another"
        self.assertRaisesRegex(bes.SettingsError, "did not prove", self.connect().whoami)
        until(lambda: len(proxy.requests()) == 5)
        self.assertEqual([words[1] for words in proxy.requests()], ["-", "Bearer", "-", "Bearer", "-"])
        os.environ.update(BES_TOKEN="", BES_CONFIG="")
        with mock.patch.object(discovery, "SHARED_FILE", self.here / "absent.toml"):
            self.assertRaisesRegex(bes.ServiceError, r"\$BES_TOKEN is empty", self.connect().whoami)
        os.environ["BES_CA"] = "absent.crt"
        self.assertRaisesRegex(bes.SettingsError, "BES_CA is neither", bes.Client)

    def test_the_url_overrules_the_settings_and_takes_no_password_elsewhere(self):
        self.service.user("ann")
        file = self.service.client_settings("ann.toml", user="ann", password="secret of ann")
        os.environ.update(BES_CONFIG=str(file), BES_URL=self.service.settings["endpoint"], BES_TOKEN=self.token())
        self.assertEqual(self.connect().whoami(), self.client.whoami())
        self.assertEqual(self.connect(config=file).whoami().owner, "ann")
        del os.environ["BES_TOKEN"]
        os.environ["BES_CA"] = self.service.settings["ca"]
        self.assertEqual(self.connect().whoami().owner, "ann")
        elsewhere = {"BES_URL": f"https://127.0.0.1:{free_port()}", "BES_CONFIG": str(file)}
        options = {"stdin": subprocess.DEVNULL, "start_new_session": True, "check": False}
        self.assertIn("no password for ann", self.python("-c", "import bes; bes.Client()", env=elsewhere, **options).stderr)

    def test_the_servers_name_is_checked(self):
        pem = self.here / "other.pem"
        making = ("-x509", "-newkey", "ed25519", "-nodes", "-subj", "/CN=other", "-addext", "subjectAltName=DNS:other")
        pem.write_text(run("openssl", "req", *making, "-keyout", "-").stdout)
        client = self.client_with(endpoint=Proxy(self, pem=pem).endpoint, ca=pem, token="unsent")
        self.assertRaisesRegex(bes.SettingsError, "cannot set up TLS.*match", client.whoami)

    def test_a_path_prefix_and_a_forward_proxy(self):
        proxy = Proxy(self, locations="location /hpc/ { proxy_pass https://besd/; }", serves_root=False)
        forward = ForwardProxy(self)
        os.environ.update(https_proxy=forward.url, no_proxy=".lab.example, 10.0.0.0/8")
        hosts = ("head.example", "head.lab.example", "10.1.2.3", "localhost", "127.0.0.1")
        self.assertEqual([pool.proxy_for(f"https://{host}:8443") for host in hosts], [forward.url, None, None, None, None])
        # The service is on loopback, for which no proxy is ever chosen.
        with mock.patch.object(pool, "proxy_for", lambda url: forward.url):
            client = self.client_with(endpoint=f"https://127.0.0.1:{proxy.port}/hpc/bes", token=self.token())
        self.assertEqual(client.whoami(), self.client.whoami())
        until(lambda: f"CONNECT 127.0.0.1:{proxy.port}" in forward.log())

    def test_login_sets_up_a_laptop(self):
        self.file("bin/ssh", f'#!/bin/sh\necho "$1" >{self.here}/host; echo "Welcome {{friend}}"; exec sh -c "$2"\n', 0o755)
        laptop = {"PATH": f"{self.here}/bin:/usr/bin:/bin", "BES_CONFIG": ""}
        file = self.home / ".config/bes/client.toml"
        file.parent.mkdir(parents=True)
        file.write_text('# mine\n[ profiles.head ]\nendpoint = "https://old"\n# next\n[profiles.b]\nendpoint = "https://b"\n')

        def login(*arguments, remote=f"{self.service.bin}/bes --config {self.settings_file}"):
            return self.python("-m", "bes", "login", "ann@head", "--remote-bes", remote, *arguments, env=laptop, check=False)

        self.assertIn("Logged in", login("--name", "Ann's $(laptop)", "--read-only").stdout)
        self.assertEqual((Path("host").read_text(), file.stat().st_mode & 0o777), ("ann@head\n", 0o600))
        self.assertEqual(re.findall("#.*", file.read_text()), ["# mine", "# next"])
        self.assertEqual(tomllib.loads(file.read_text())["profiles"]["b"], {"endpoint": "https://b"})
        self.assertEqual(self.connect().whoami().owner, self.client.whoami().owner)
        self.assertIn("Ann's $(laptop)", run(self.service.bin / "bes", "token", "list").stdout)
        self.assertRaisesRegex(bes.ServiceError, "read-only", self.connect().submit, command=["true"])
        failed = login(remote="absent-bes")
        self.assertEqual((failed.returncode, "give --remote-bes" in failed.stderr), (1, True))


@unittest.skipIf(os.geteuid() == 0 and "BESD_CLUSTER" not in os.environ, "root needs another account, from scripts/in-cluster")
class AccountLogins(ServiceTest):
    PROGRAM = """if True:
        import bes, sys
        client = bes.Client()
        print(client.whoami().owner, flush=True)
        sys.stdin.readline()
        print(client.submit(command=["wc", "-c", "large"], inputs=["large"]).wait(60).stdout(), end="")
    """

    def check_login(self, key, socket):
        account = "user1" if os.geteuid() == 0 else None
        folder = self.prepare(f'accounts.{key} = "{socket}"\n', slurm=False, several_accounts=bool(account)).folder
        run("install", "-d", "-o", self.service.account or ME, folder / "run")
        self.service.start()
        shutil.copytree(REPOSITORY / "python/bes", folder / "bes")
        (folder / "large").write_bytes(bytes(3 << 20))
        authority = shutil.copyfile(self.service.settings["ca"], folder / "ca.crt")
        settings = self.service.client_settings("own.toml", ca=authority, **{key: socket})
        variables = {"PATH": os.environ["PATH"], "BES_CONFIG": str(settings), "XDG_CACHE_HOME": str(folder)}
        options = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, **as_account(account)}
        process = self.background(sys.executable, "-B", "-c", self.PROGRAM, cwd=folder, env=variables, **options)
        self.assertEqual(process.stdout.readline(), f"{account or ME}\n")
        # This ends the secret that stands in for further MUNGE credentials.
        self.service.restart()
        print(file=process.stdin, flush=True)
        self.assertEqual(process.stdout.read(), f"{3 << 20} large\n")

    def test_the_login_socket(self):
        self.check_login("login_socket", "run/login")

    @unittest.skipUnless("BESD_CLUSTER" in os.environ, "munged runs only inside scripts/in-cluster")
    def test_munge(self):
        self.check_login("munge_socket", Path(os.environ["BESD_CLUSTER"], "munge/socket"))


class Distribution(PythonTest):
    def test_every_example_of_the_manual_prints_what_it_says(self):
        examples = re.findall("```python\n(.*?)```", (REPOSITORY / "docs/python.md").read_text(), re.DOTALL)
        self.assertGreaterEqual(len(examples), 5)
        program = os.environ.get("BESD_PYTHON", sys.executable)

        def output_of(number):
            script = self.file(f"{number}/example.py", examples[number])
            return self.python(script, program=program, cwd=script.parent).stdout.splitlines()

        with ThreadPoolExecutor(2) as threads:
            outputs = list(threads.map(output_of, range(len(examples))))
        self.assertEqual(outputs, [re.findall("^ *# (.*)", example, re.MULTILINE) for example in examples])

    def test_it_builds_as_a_wheel_and_installs_from_a_git_url(self):
        shutil.copytree(REPOSITORY / "python", "repository/python", ignore=shutil.ignore_patterns("build", "*.egg-info"))
        git = ("git", "-C", "repository", "-c", "user.name=Ann", "-c", "user.email=ann@example.org")
        for words in (["init"], ["add", "."], ["commit", "-m", "Start"]):
            run(*git, *words)
        offline = ("--no-index", "--no-build-isolation", "--no-deps", "--no-cache-dir")
        url = f"git+file://{self.here}/repository#subdirectory=python"
        run(sys.executable, "-m", "pip", "install", *offline, "--target", "site", url)
        program = "import bes; print(bes.__file__, bes.Client().whoami().owner)"
        output = self.python("-c", program, env={"PYTHONPATH": str(self.here / "site")}).stdout
        self.assertEqual(output, f"{self.here}/site/bes/__init__.py {self.client.whoami().owner}\n")

        run(sys.executable, "-m", "pip", "wheel", *offline, "repository/python")
        (wheel,) = self.here.glob("bes-*-py3-none-any.whl")
        with zipfile.ZipFile(wheel) as archive:
            packed = set(archive.namelist())
        sources = {str(path.relative_to(REPOSITORY / "python")) for path in (REPOSITORY / "python/bes").rglob("*.py")}
        self.assertLessEqual({"bes/py.typed", *sources}, packed)
