"""What bes get and --out do to the files and links that are here already."""
import os
from contextlib import closing

from support.proxy import Proxy
from support.service import Service, run
from support.soap import find, references, tag, until
from support.work import WorkTest


class Fetching(WorkTest):
    def test_only_a_file_that_is_named_is_replaced(self):
        mine = self.file("out/result", "mine")
        make = ("--", "sh", "-c", "mkdir out; printf ours >out/result; >out/new")
        self.assertRegex(self.bes("run", "--out", "out", *make, check=False).stderr, "(?s)--overwrite.*bes get 1")
        for name in ("out", "out/*", "."):
            self.assertRefused("left out 'out/result'", "get", 1, name)
        self.assertEqual((mine.read_text(), (self.here / "out/new").exists()), ("mine", True))
        for command in (("get", 1, "out/result"), ("get", 1, "out", "--overwrite"), ("run", "--overwrite", "--out=out", *make)):
            mine.write_text("mine")
            self.bes(*command)
            self.assertEqual(mine.read_text(), "ours")

    def test_many_small_files_come_in_batches_and_a_second_get_fetches_none(self):
        make = "mkdir out; cd out; for n in $(seq 1200); do echo $n >$n; done; : >empty; head -c 300000 /dev/zero >large"
        self.bes("run", "--", "sh", "-c", make)
        proxy = Proxy(self)
        login = {name: self.service.settings[name] for name in ("user", "password")}
        settings = self.service.client_settings("proxied.toml", endpoint=proxy.endpoint, **login)

        def requests_of_get():
            before = len(proxy.requests())
            run(self.service.bin / "bes", "--config", settings, "get", 1, "out", cwd=self.here)
            return len(proxy.requests()) - before

        first = requests_of_get()
        expected = {str(n): b"%d\n" % n for n in range(1, 1201)} | {"empty": b"", "large": bytes(300000)}
        self.assertEqual({file.name: file.read_bytes() for file in self.here.glob("out/*")}, expected)
        self.assertLess(first, 10)
        try:
            os.setxattr(self.here, "user.test", b"")
        except OSError:
            self.skipTest("this file system has no extended attributes")
        self.assertEqual(requests_of_get(), first - 3)
        (self.here / "out/7").unlink()
        self.file("out/8", "x\n")
        self.assertRefused("left out 'out/8'", "get", 1, "out")
        self.assertEqual([(self.here / "out" / name).read_text() for name in "78"], ["7\n", "x\n"])

    def test_the_same_size_and_time_hide_neither_another_jobs_file_nor_a_change(self):
        for text in "AB":
            self.bes("run", "--", "sh", "-c", f"printf {text} >r.txt; touch -d @1500000000.5 r.txt")
        self.bes("get", 1, "*.txt")
        self.assertRefused("left out 'r.txt'", "get", 2, "*.txt")
        self.bes("get", 1)
        (original,) = self.service.state.glob("jobs/1-*/files/r.txt")
        original.write_text("C")
        os.utime(original, (1500000000.5,) * 2)
        self.bes("get", 1, "--overwrite")
        self.assertEqual((self.here / "activity-1/r.txt").read_text(), "C")

    def test_each_file_of_a_batch_has_its_own_answer(self):
        script = "printf one >a; mkdir folder; mkfifo pipe; head -c 5000000 /dev/zero >large; printf 2 >b"
        self.bes("run", "--", "sh", "-c", script)
        names = ["a", "missing", "folder", "pipe", "large", "b"]
        files = self.admin.api("POST", "activities/1/contents", {"names": names})[1]["files"]
        self.assertEqual([file.get("data") for file in files], ["b25l", None, None, None, None, "Mg=="])
        self.assertTrue(all(file["error"] for file in files[1:5]))
        in_soap = references(1, prefix="besd") + "".join(tag("besd:Name", name) for name in names)
        self.assertEqual(find(self.admin.call("besd:ReadActivityFiles", in_soap), "*/besd:Data/text()"), ["b25l", "Mg=="])
        for names, words in ((["../a"], "leads out"), (["a"] * 1001, "at most 1000")):
            self.assertIn(words, self.admin.api("POST", "activities/1/contents", {"names": names})[1]["error"])

    def test_a_file_that_is_the_same_stays_untouched(self):
        self.bes("run", "--", "sh", "-c", "mkdir out; printf same >out/result")
        mine = self.file("out/result", "same", 0o444)
        before = mine.stat().st_ctime_ns
        for name in ("out", "out/result"):
            self.bes("get", 1, name)
        self.assertEqual((mine.stat().st_ctime_ns, os.listdir(mine.parent)), (before, ["result"]))

    def test_a_link_is_replaced_only_by_name_and_never_written_through(self):
        self.bes("run", "--", "sh", "-c", "printf ours >result; ln -s result alias")
        precious = self.file("precious", "mine")
        (self.here / "result").symlink_to("precious")
        self.file("alias", "a file")
        self.assertRefused("left out 'alias'", "get", 1, ".")
        self.assertEqual(((self.here / "result").is_symlink(), (self.here / "alias").read_text()), (True, "a file"))
        self.bes("get", 1, "result")
        self.assertEqual((precious.read_text(), (self.here / "result").read_text()), ("mine", "ours"))

    def test_a_second_fetch_refreshes_only_what_the_user_has_not_edited(self):
        script, gate = self.gated("echo 2 | tee -a log >>notes")
        id = self.submit("--", "sh", "-c", f"echo 1 | tee log >notes; >ready; {script}")
        until(lambda: b"ready" in self.admin.read(id, "files"), "the first lines")
        self.bes("get", id)
        notes = self.file("activity-1/notes", "edited")
        gate.touch()
        self.bes("wait", id)
        self.assertRefused("left out 'activity-1/notes'", "get", id)
        self.assertEqual((notes.read_text(), notes.with_name("log").read_text()), ("edited", "1\n2\n"))

    def test_a_name_does_not_replace_an_edited_file_in_an_elements_folder(self):
        self.bes("run", "--array=0-1", "--out", "result", "--", "sh", "-c", "printf ours >result")
        edited = self.file("activity-1/0/result", "edited")
        self.assertRefused("element 0: left out", "get", 1, "result")
        self.assertEqual(edited.read_text(), "edited")

    def test_a_pattern_fetches_inputs_on_request(self):
        table = self.file("table", "sent")
        self.bes("run", "--in", "table", "--", "true")
        table.write_text("edited")
        self.bes("get", 1, "t*", "--inputs", "--overwrite")
        self.assertEqual(table.read_text(), "sent")

    def test_a_jobs_file_does_not_replace_the_record_of_its_folder(self):
        self.bes("run", "--", "sh", "-c", "echo theirs >.bes-fetched; touch result")
        for options in ((), ("--overwrite",), ()):
            self.assertIn("bes get 1 .bes-fetched --to DIR", self.bes("get", 1, *options).stderr)
        self.assertTrue((self.here / "activity-1/result").exists())
        self.bes("get", 1, ".bes-fetched", "--to", "apart")
        self.assertEqual((self.here / "apart/.bes-fetched").read_text(), "theirs\n")

    def test_a_clash_of_a_file_and_a_folder_is_named_once(self):
        self.bes("run", "--", "sh", "-c", "mkdir a; touch a/inner m z")
        self.file("a", "mine")
        self.file("m/kept", "mine")
        said = self.bes("get", 1, "*", "--overwrite", check=False).stderr
        self.assertEqual((said.count("'a': it is not a folder here"), said.count("'m': it is a folder here")), (1, 1))
        self.assertNotIn("filesystem error", said)
        self.assertEqual([(self.here / name).read_text() for name in ("a", "m/kept", "z")], ["mine", "mine", ""])
        self.file("unmade/kept", "mine")
        self.assertNotIn("folder here", self.bes("get", 1, "unmade", check=False).stderr)

    def test_a_file_in_place_of_one_elements_folder_costs_the_others_nothing(self):
        self.bes("run", "--array", "1-2", "--", "touch", "result")
        self.file("activity-1/1", "mine")
        self.assertRefused("element 1: left out 'activity-1/1': it is not a folder here", "get", 1)
        self.assertTrue((self.here / "activity-1/2/result").exists())

    def test_two_services_jobs_are_not_mixed(self):
        self.bes("run", "--", "touch", "first")
        self.bes("get", 1)
        with closing(Service().start()) as other:
            other.bes("run", "--", "touch", "second")
            result = other.bes("get", 1, cwd=self.here, check=False)
        self.assertEqual((result.returncode, "--to" in result.stderr), (1, True))
        self.assertEqual(sorted(os.listdir(self.here / "activity-1")), [".bes-fetched", "first"])

    def test_a_link_that_leads_out_of_a_fetch_brings_its_data_or_is_named(self):
        links = "ln -s ../work/table file; ln -s ../work folder; ln -s file near; ln -s /no/where far; ln -s .. up"
        result = self.bes("run", "--out", "out", "--", "sh", "-c", f"mkdir work out; printf data >work/table; cd out; {links}")
        self.assertEqual({(self.here / "out" / name).read_text() for name in ("file", "folder/table", "near")}, {"data"})
        self.assertEqual(sorted(link.name for link in (self.here / "out").iterdir() if link.is_symlink()), ["far", "near", "up"])
        self.assertRegex(result.stderr, "(?s)'out/far' is a link.*'out/up' is a link")
        self.assertEqual(self.bes("get", 1, "out/folder", "--to", "named").stdout, "named/out/folder/table\n")
        self.assertIn("not looked for in 'out/folder'", self.bes("get", 1, "**/table", "--to", "all").stderr)
