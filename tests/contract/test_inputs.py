"""A job gets all of its inputs, as they were sent, or does not run. No input replaces a file that was not named."""
import io
import os
import tarfile

from support.soap import job, tag, until
from support.staging import staging
from support.work import WorkTest

LONG_AGO = 1_500_000_000_123_456_789
SUM = ("sh", "-c", "cat *.csv | awk '{ sum += $1 } END { print sum }'")


class InputsTest(WorkTest):
    def made_by(self, script, *options):
        return self.submit(*options, "--", "sh", "-c", script)

    def output_of(self, id):
        self.bes("wait", id)
        return self.bes("logs", id).stdout

    def rerun(self, *arguments):
        return int(self.bes("rerun", *arguments).stdout)


class OwnDirectory(InputsTest):
    def setUp(self):
        super().setUp()
        self.there = self.service.folder / "there"
        (self.there / "data").mkdir(parents=True)
        self.chdir = ("--chdir", self.there)

    def test_only_a_file_that_is_named_is_replaced(self):
        earlier = self.made_by("mkdir data; echo theirs >data/small")
        for name, content in (("small", "new"), ("large", "x" * (2 << 20))):
            (self.there / "data" / name).write_text("mine")
            self.file(f"data/{name}", content)
            for source in ("--in=data", "--in=data/*", *[f"--in-from={earlier}:data"] * (name == "small")):
                self.assertRefused(f"already has another 'data/{name}'", "run", *self.chdir, source, "--", "true")
                self.assertEqual((self.there / "data" / name).read_text(), "mine")
            self.bes("run", *self.chdir, "--in", "data", "--in", f"data/{name}", "--", "true")
            self.assertEqual((self.there / "data" / name).read_text(), content)

    def test_files_that_are_the_same_stay_untouched_even_behind_a_link(self):
        self.file("data/small", "same", 0o444)
        self.file("data/large", "x" * (2 << 20), 0o444)
        (self.here / "alias").symlink_to("data")
        before = [file.stat().st_ctime_ns for file in sorted(self.here.glob("data/*"))]
        for source in ("data", "alias", "alias/small"):
            self.bes("run", "--chdir", self.here, "--in", source, "--", "true")
        self.assertEqual([file.stat().st_ctime_ns for file in sorted(self.here.glob("data/*"))], before)
        self.assertEqual(sorted(os.listdir(self.here)), ["alias", "data"])

    def test_nothing_is_written_through_a_link(self):
        (self.there / "data/precious").write_text("mine")
        (self.there / "way").symlink_to("data")
        (self.there / "alias").symlink_to("data/precious")
        source = self.file("way/new", "new")
        for sent in ("way", "way/new"):
            self.assertRefused("'way' is a link", "run", *self.chdir, "--in", sent, "--", "true")
        for name in ("way/new", "alias"):
            directory = tag("posix:WorkingDirectory", self.there)
            id = self.admin.submit(job("true", application=directory, rest=staging(name, f"file://{source}")))
            self.admin.wait(id)
            self.assertIn("is a link", self.admin.reason(id))
        self.file("alias", "named")
        self.bes("run", *self.chdir, "--in", "alias", "--", "true")
        self.assertEqual({file.name: file.read_text() for file in (self.there / "data").iterdir()}, {"precious": "mine"})
        self.assertEqual(((self.there / "alias").is_symlink(), (self.there / "alias").read_text()), (False, "named"))

    def test_a_waiting_job_does_not_run_on_a_changed_input(self):
        ids = []
        for name, *options in (("a \\ b",), ("c", "--array=1-1")):
            self.file(name, "1")
            ids.append(self.submit("--hold", *options, *self.chdir, "--in", name, "--", "cat", name))
            sent = (self.there / name).stat().st_mtime_ns
            (self.there / name).write_text("2")
            os.utime(self.there / name, ns=(sent, sent))
        self.bes("release", *ids)
        for id in (ids[0], ids[1] + 1):
            self.assertEqual(self.admin.wait(id)[2], "start-failed")
            self.assertRegex(self.admin.reason(id), "changed since it was sent.*there/[ac]")
        self.assertEqual(self.admin.wait(self.rerun(ids[0]))[2], "staging")

    def test_no_upload_replaces_the_input_of_a_job_that_has_not_ended(self):
        script, gate = self.gated("cat data/params")
        (self.service.folder / "alias").symlink_to("there")
        for options in (("--in=data/params",), ("--in=data", "--array=1-1")):
            gate.unlink(missing_ok=True)
            self.file("data/params", "first")
            first = self.made_by(script, *self.chdir, *options)
            self.admin.wait(first, "Running")
            self.file("data/params", "second")
            second = ("--in", "data/params", "--", "cat", "data/params")
            for directory in ("there", "alias/"):
                self.assertRefused(f"an input of job {first}", "run", "--chdir", self.service.folder / directory, *second)
            gate.touch()
            self.assertEqual((self.output_of(first), self.bes("run", *self.chdir, *second).stdout), ("first", "second"))
            (self.there / "data/params").unlink()

    def test_a_named_file_that_has_become_a_program_replaces_its_twin(self):
        for mode, code in ((0o644, 126), (0o755, 0)):
            self.file("helper", "#!/bin/sh\n", mode)
            result = self.bes("run", *self.chdir, "--in", "helper", "--", "sh", "-c", "./helper", check=False)
            self.assertEqual(result.returncode, code)

    def test_a_private_folder_stays_private_and_one_that_was_there_keeps_its_mode(self):
        for folder in ("data", "keys", "closed"):
            self.file(f"{folder}/large", bytes(2 << 20))
            (self.here / folder).chmod(0o500 if folder == "closed" else 0o700)
            os.utime(self.here / folder, ns=(LONG_AGO, LONG_AGO))
        (self.there / "data").chmod(0o750)
        self.bes("run", *self.chdir, "--in", ".", "--", "true")
        arrived = [(self.there / folder).stat() for folder in ("data", "keys", "closed")]
        self.assertEqual([folder.st_mode & 0o777 for folder in arrived], [0o750, 0o700, 0o500])
        self.assertEqual(arrived[1].st_mtime_ns, LONG_AGO)
        for top in (self.here, self.there):
            (top / "closed").chmod(0o700)

    def test_a_result_that_has_been_written_to_since_is_not_handed_over(self):
        first = self.made_by("echo first >data/result", *self.chdir)
        self.bes("wait", first)
        result, added = self.there / "data/result", self.there / "data/added"
        ended = self.file("now", "").stat().st_mtime

        def is_added_well_after_the_end():
            added.write_text("later")
            return added.stat().st_mtime > ended + 2

        until(is_added_well_after_the_end, "a later time")
        self.assertEqual(self.bes("run", "--in-from", f"{first}:data", "--", "cat", "data/result").stdout, "first\n")
        result.write_text("second")
        for options in ((), self.chdir):
            self.assertRefused("since it ended", "run", f"--in-from={first}:data/result", *options, "--", "true")

    def test_a_handover_within_one_directory_writes_nothing_there(self):
        first = self.made_by("echo first >data/result", *self.chdir)
        self.bes("wait", first)
        os.utime(self.there, ns=(LONG_AGO, LONG_AGO))
        self.bes("run", f"--in-from={first}:data/result", *self.chdir, "--", "true")
        self.assertEqual(self.there.stat().st_mtime_ns, LONG_AGO)

    def test_a_pattern_must_find_a_file_for_each_element(self):
        array = self.made_by("i=$BES_ARRAY_INDEX; >all_$i; [ $i = 2 ] || >some_$i", "--array=1-3", *self.chdir)
        self.assertEqual(self.bes("run", "--in-from", f"{array}:all_*", "--", "ls").stdout, "all_1\nall_2\nall_3\n")
        self.assertRefused("3 elements have left only 2", "run", "--in-from", f"{array}:some_*", "--", "true")


class Brackets(InputsTest):
    def test_a_value_in_brackets_stays_as_it_was_typed(self):
        for name in ("a", "b", "ab"):
            self.file(name, "")
        self.assertEqual(self.bes("run", "--in", "[ab]", "--out=[cd]", "--", "sh", "-c", "ls; touch c d").stdout, "a\nb\n")
        id = self.submit("--name", "[[aabb]]", "--", "touch", "e", "f")
        self.bes("wait", id)
        self.bes("get", id, "[ef]", "--to", ".")
        self.assertLessEqual(set("cdef"), {file.name for file in self.here.iterdir()})
        self.assertEqual(self.admin.summary(id)["name"], "[[aabb]]")


class Trees(InputsTest):
    def test_a_second_archive_does_not_go_through_the_first_ones_link(self):
        id = self.admin.submit(job("true"), tag("besd:AwaitArchive", "1") + tag("besd:AwaitArchive", "2"))
        link = tarfile.TarInfo("way")
        link.type, link.linkname = tarfile.SYMTYPE, str(self.here)
        archives = io.BytesIO(), io.BytesIO()
        for packed, member in zip(archives, (link, tarfile.TarInfo("way/through"))):
            with tarfile.open(fileobj=packed, mode="w") as archive:
                archive.addfile(member)
        self.admin.upload(id, "1", archives[0].getvalue())
        self.assertFault("InvalidRequestMessage", "is a link", self.admin.upload, id, "2", archives[1].getvalue())
        self.assertEqual(os.listdir(self.here), [])

    def test_an_archive_is_unpacked_whole_and_inside_the_folder_or_not_at_all(self):
        def packed(*members, format=tarfile.GNU_FORMAT):
            archive = io.BytesIO()
            with tarfile.open(fileobj=archive, mode="w", format=format) as writer:
                for name, fields in members:
                    member = tarfile.TarInfo(name)
                    for field, value in fields.items():
                        setattr(member, field, value)
                    writer.addfile(member, io.BytesIO(b"x" * member.size))
            return archive.getvalue()

        def awaiting(script="true"):
            return self.admin.submit(job("sh", "-c", script), tag("besd:AwaitArchive", "1"))

        long_name = "d" * 120 + "/" + "é" * 100
        twin = ("twin", {"type": tarfile.LNKTYPE, "linkname": "/rooted"})
        members = (long_name, {"size": 3}), ("/rooted", {"mode": 0o6755}), twin
        for format in (tarfile.GNU_FORMAT, tarfile.PAX_FORMAT):
            id = awaiting("cat d*/*; stat -c ' %a %h' twin")
            self.admin.upload(id, "1", packed(*members, format=format))
            self.assertEqual(self.output_of(id), "xxx 755 2\n")
        for archive in (
            packed(("../escaped", {})),
            packed(("way", {"type": tarfile.SYMTYPE, "linkname": str(self.here)}), ("way/escaped", {})),
            packed(("twin", {"type": tarfile.LNKTYPE, "linkname": "../../outside"})),
            packed(("cut", {"size": 5000}))[:2000],
            b"not an archive" * 100,
        ):
            self.assertFault("InvalidRequestMessage", "cannot be unpacked", self.admin.upload, awaiting(), "1", archive)
        self.assertEqual([file for file in self.service.folder.rglob("*") if file.name in ("escaped", "cut")], [])

    def test_names_keep_their_bytes_in_any_locale(self):
        for name in ("é", os.fsdecode(b"\xe9"), "n" * 250):
            self.file("data/" + name, "")
        for locale in ("C", "C.UTF-8"):
            environment = {**os.environ, "LC_ALL": locale}
            listed = self.bes("run", "--in", "data", "--", "sh", "-c", "LC_ALL=C ls -b data", env=environment)
            self.assertEqual(listed.stdout.split(), ["n" * 250, r"\303\251", r"\351"])

    def test_times_are_kept_on_every_way(self):
        self.file("data/small", "x")
        self.file("data/large", bytes(2 << 20))
        names = ("data/small", "data/large", "data")
        for name in names:
            os.utime(self.here / name, ns=(LONG_AGO, LONG_AGO))
        show = ("--", "stat", "-c", "%.9Y", *names)
        first = self.submit("--in", "data", *show)
        self.bes("wait", first)
        array = self.submit("--in", "data", "--array", "1-1", *show)
        for id in (first, self.rerun(first), self.submit("--in-from", f"{first}:data", *show), array):
            self.assertEqual(self.output_of(id).split(), ["1500000000.123456789"] * 3)
        self.bes("get", first, "data", "--to", "back")
        self.assertEqual([(self.here / "back" / name).stat().st_mtime_ns for name in names], [LONG_AGO] * 3)

    def test_two_stars_match_at_every_depth(self):
        wanted = ["r/0.csv", "r/a/1.csv", "r/a/b/2.csv"]
        for name in (*wanted, "r/a/other"):
            self.file(name, "")
        first = self.submit("--in", "r", "--", "true")
        for source in ("--in=r/**/*.csv", f"--in-from={first}:r/**/*.csv"):
            self.assertEqual(sorted(self.bes("run", source, "--", "find", "r", "-type", "f").stdout.split()), wanted)
        self.assertEqual(self.bes("get", first, "r/**/*.csv", "--to", "back").stdout.split(), ["back/" + name for name in wanted])

    def test_two_stars_name_a_linked_folder_and_do_not_enter_it(self):
        self.file("src/own.py", "")
        self.file("private/keys.py", "")
        (self.here / "src/up").symlink_to("..")
        result = self.bes("run", "--in", "src/**/*.py", "--", "find", ".", "-name", "*.py")
        self.assertEqual(result.stdout, "./src/own.py\n")
        self.assertIn("not looked for in 'src/up'", result.stderr)

    def test_a_folder_that_cannot_be_read_is_never_passed_over(self):
        if os.geteuid() == 0:
            self.skipTest("root can read any folder")
        self.file("src/open/1.csv", "")
        closed = self.file("src/closed/2.csv", "").parent
        closed.chmod(0)
        self.addCleanup(closed.chmod, 0o700)
        first = self.made_by("mkdir -p src/open src/closed; touch src/open/1.csv; chmod 0 src/closed")
        for source in ("--in=src", "--in=src/**/*.csv", f"--in-from={first}:src/**/*.csv"):
            self.assertRefused("src/closed", "run", source, "--", "true")
        self.assertRefused("left out 'src/closed'", "get", first)
        self.bes("rm", first)

    def test_a_link_that_leads_out_of_an_upload_brings_its_file_or_is_named(self):
        self.file("other/table", "data")
        self.file("sent/own", "")
        for name, target in (("file", "../other/table"), ("folder", "../other"), ("near", "own")):
            (self.here / "sent" / name).symlink_to(target)
        result = self.bes("run", "--in", "sent", "--", "sh", "-c", "cat sent/file; readlink sent/near")
        self.assertEqual(result.stdout, "dataown\n")
        self.assertIn("'sent/folder' goes as a link to '../other'", result.stderr)
        for more in ("sent/folder", "other"):
            result = self.bes("run", "--in", "sent", "--in", more, "--", "cat", "sent/folder/table")
            self.assertEqual((result.stdout, "as a link" in result.stderr), ("data", False))

    def test_links_that_lead_out_of_a_handover_still_lead_to_their_data(self):
        self.file("far", "far\n")
        links = f"ln -s ../work/table file; ln -s $PWD/../work folder; ln -s .. up; ln -s {self.here}/far far"
        first = self.made_by(f"mkdir work out; echo data >work/table; cd out; {links}")
        second = self.made_by("cat out/file out/folder/table out/far", "--hold", "--in-from", f"{first}:out")
        until(lambda: self.bes("rm", first, check=False).returncode == 0, "the copying")
        self.bes("release", second)
        self.assertEqual(self.output_of(second), "data\ndata\nfar\n")

    def test_each_finished_element_must_have_the_file(self):
        lacking = self.made_by("[ $BES_ARRAY_INDEX = 2 ] || echo >part", "--array", "1-3")
        failing = self.made_by("[ $BES_ARRAY_INDEX != 2 ] && echo >part", "--array", "1-3")
        for after in ((), ("--after-any", lacking)):
            self.assertRefused("element 2 finished, but has no", "run", *after, "--in-from", f"{lacking}:part", "--", "true")
        self.assertEqual(self.bes("run", "--after-any", failing, "--in-from", f"{failing}:part", "--", "ls").stdout, "1\n3\n")


class Reruns(InputsTest):
    def test_an_upload_that_broke_off_must_be_made_whole(self):
        for awaited, why in (("AwaitArchive", "broke off"), ("AwaitFile", "never got its input 'b.csv'")):
            id = self.admin.submit(job(*SUM), tag("besd:AwaitFile", "a.csv") + tag("besd:" + awaited, "b.csv"))
            self.admin.upload(id, "a.csv", b"1\n")
            self.admin.terminate(id)
            self.assertRefused(why, "rerun", id)
        self.assertRefused("never got its input 'b.csv'", "rerun", id, "--in", self.file("c.csv", ""))
        self.file("b.csv", "10\n")
        self.assertEqual(self.output_of(self.rerun(id, "--in", "b.csv")), "11\n")

    def test_a_rerun_that_never_started_hands_on_the_first_runs_inputs(self):
        self.file("a.csv", "1\n")
        self.file("b.csv", "10\n")
        id = self.submit("--in", "*.csv", "--", *SUM)
        self.bes("wait", id)
        self.file("b.csv", "20\n")
        for options in (("--in", "b.csv"), ()):
            gate = self.submit("--hold", "--", "true")
            id = self.rerun(id, *options, "--after-any", gate)
            self.bes("cancel", id, gate)
        self.assertEqual(self.output_of(self.rerun(id)), "21\n")

    def test_a_folder_that_is_sent_anew_replaces_all_of_the_old_one(self):
        for name in ("a.csv", "bad.csv", "notes"):
            self.file(f"data/{name}", "")
        first = self.submit("--in", "data", "--", "ls", "data")
        self.bes("wait", first)
        (self.here / "data/bad.csv").unlink()
        self.assertEqual(self.output_of(self.rerun(first, "--in", "data/*.csv")), "a.csv\nbad.csv\nnotes\n")
        self.assertEqual(self.output_of(self.rerun(first, "--in", "data")), "a.csv\nnotes\n")
        self.file("other/data/b.csv", "")
        id = self.submit("--in", self.here / "other/data", "--in", "data/notes", "--", "ls", "data")
        for _ in range(2):
            self.bes("wait", id)
            id = self.rerun(id, "--in", self.here / "other/data")
        self.assertEqual(self.output_of(id), "b.csv\nnotes\n")

    def test_inputs_that_were_removed_can_be_sent_again(self):
        self.file("a.csv", "1\n")
        self.file("b.csv", "10\n")
        first = self.submit("--in", "*.csv", "--", *SUM)
        self.bes("wait", first)
        self.bes("rm", first)
        self.assertRefused("were removed", "rerun", first)
        partial = self.rerun(first, "--in", "a.csv")
        self.assertEqual(self.admin.wait(partial)[2], "staging")
        self.assertIn("'b.csv' has been removed", self.admin.reason(partial))
        self.assertEqual(self.output_of(self.rerun(first, "--in", "*.csv")), "11\n")

    def test_a_new_source_replaces_only_the_one_of_its_name(self):
        def source(name, value, taken=None):
            return f"--in-from={self.made_by(f'mkdir parts; echo {value} >{name}')}:{taken or name}"

        merge = self.submit(source("a.csv", 1), source("b.csv", 10), "--", *SUM)
        self.assertEqual(self.output_of(merge), "11\n")
        self.assertEqual(self.output_of(self.rerun(merge, source("b.csv", 20))), "21\n")
        merge = self.submit(source("parts/a", 1, "parts"), source("parts/b", 2, "parts"), "--", "true")
        self.bes("wait", merge)
        self.assertRefused("from several jobs", "rerun", merge, source("parts/b", 3, "parts"))

    def test_a_mended_script_and_the_first_runs_shares(self):
        shares = "echo $1 $SLURM_ARRAY_TASK_COUNT $SLURM_ARRAY_TASK_MIN $SLURM_ARRAY_TASK_MAX $SLURM_ARRAY_TASK_STEP\n"
        self.file("in/job.sh", "#!/bin/sh\n#SBATCH --array=0-6:2\n[ $SLURM_ARRAY_TASK_ID != 2 ]\n")
        first = self.submit("in/job.sh", "word")
        self.admin.wait(first)
        unchanged = self.bes("rerun", first, "--failed")
        self.assertEqual(unchanged.stderr, "")
        second = int(unchanged.stdout)
        self.admin.wait(second)

        self.file("in/job.sh", "#!/bin/sh\n" + shares)
        self.assertIn("in/job.sh has changed", self.bes("rerun", second, "--hold").stderr)
        self.assertEqual(self.output_of(self.rerun(second, "in/job.sh")), "word 4 0 6 2\n")
        self.assertEqual(self.output_of(self.rerun(second, "--array", "9", "in/job.sh", "--", "new")), "new 1 9 9 1\n")
        in_json = self.admin.api("POST", f"activities/{first}/rerun", {"failed": True, "script": "#!/bin/sh\n" + shares})[1]
        self.assertEqual(self.output_of(in_json["id"]), "word 4 0 6 2\n")

    def test_a_rerun_takes_one_job_and_a_script_only_for_a_script(self):
        id = self.submit("--", "true")
        self.bes("wait", id)
        self.assertRefused("takes one job", "rerun", id, id + 1, code=2)
        self.assertRefused("no script to replace", "rerun", id, self.file("job.sh", "#!/bin/sh\n"))
