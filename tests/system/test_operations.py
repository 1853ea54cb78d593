"""The operations, their faults, and the local executor's own behaviour."""
import os
import signal
import stat
import sys

from support.service import BIN, ME, ServiceTest, alive, run
from support.soap import NS, ROOT, Fault, exactly, find, job, shell, tag, text, until


class Operations(ServiceTest):
    def setUp(self):
        self.serve('[[applications]]\nname = "Echo"\nexecutable = "/bin/echo"\narguments = ["site"]')

    def test_first_start_makes_two_administrators(self):
        settings = self.service.settings
        self.assertEqual(stat.S_IMODE((self.service.state / "client.toml").stat().st_mode), 0o600)
        self.service.restart()
        for client in (self.admin, self.service.client(login=(settings["user"], settings["password"]))):
            me = client.call("besd:WhoAmI")
            self.assertEqual((text(me, "besd:Role"), text(me, "besd:UserName")), ("administrator", ME))

    def test_one_daemon_for_each_state_folder(self):
        result = self.service.besd("--listen", "127.0.0.1:0", check=False)
        self.assertEqual(result.returncode, 1)
        self.assertIn("another besd", result.stderr)

    def preloading(self, *options):
        library = self.service.folder / "odd.so"
        run("cc", "-shared", "-fPIC", *options, "-o", library, ROOT / "tests/support/odd_file_system.c")
        return {**os.environ, "LD_PRELOAD": str(library)}

    def test_a_state_folder_that_cannot_be_locked_is_named(self):
        self.service.stop()
        result = self.service.besd("--listen", "127.0.0.1:0", check=False, env=self.preloading("-DWITHOUT_LOCKS"))
        self.assertEqual(result.returncode, 1)
        self.assertIn("cannot be locked (No locks available)", result.stderr)

    def test_a_state_folder_on_nfs_is_named(self):
        self.service.environment = self.preloading()
        self.service.restart()
        self.assertIn("lies on NFS", self.service.log())
        self.assertRegex(self.service.besd("check", check=False, env=self.service.environment).stdout, "PROBLEM .* lies on NFS")

    def test_each_item_gets_its_own_answer_in_order(self):
        id = self.admin.submit(job("sleep", "600"))
        for operation in ("bes:GetActivityStatuses", "bes:GetActivityDocuments", "bes:TerminateActivities"):
            answers = self.admin.each(operation, 99, id, "junk")
            self.assertEqual([text(answer, ".//besd:ActivityId") for answer in answers], ["99", str(id), "junk"])
            unknown = [bool(find(answer, "bes:Fault/detail/bes:UnknownActivityIdentifierFault")) for answer in answers]
            self.assertEqual(unknown, [True, False, True])

    def test_terminating_twice_and_too_late(self):
        cancelled, finished = self.admin.submit(job("sleep", "600")), self.admin.submit(job("true"))
        self.assertEqual([self.admin.terminate(cancelled) for _ in range(2)], ["true", "true"])
        self.admin.wait(finished)
        fault = self.assertFault("CantApplyOperationToCurrentState", "Finished", self.admin.terminate, finished)
        self.assertEqual(text(fault, ".//bes:ActivityStatus/@state"), "Finished")

    def test_a_terminate_that_cannot_finish_now_is_applied_eventually(self):
        id = self.admin.submit(shell("echo $PPID; sleep 600"))
        shepherd = int(until(lambda: self.admin.read(id)))
        os.kill(shepherd, signal.SIGSTOP)
        try:
            self.assertFault("OperationWillBeAppliedEventually", "not ended yet", self.admin.terminate, id)
        finally:
            os.kill(shepherd, signal.SIGCONT)
        self.assertEqual(self.admin.wait(id)[0], "Cancelled")

    def test_stop_accepting_outlasts_a_restart(self):
        self.admin.call("mgmt:StopAcceptingNewActivities")
        self.service.restart()
        self.assertEqual(text(self.admin.filter(), "bes:IsAcceptingNewActivities"), "false")
        self.assertFault("NotAcceptingNewActivities", "stopped", self.admin.submit, job("true"))
        self.admin.call("mgmt:StartAcceptingNewActivities")
        self.assertEqual(self.admin.submit(job("true")), 1)

    def test_submit_key(self):
        key = tag("besd:SubmitKey", "k")
        first = self.admin.submit(job("true"), key)
        self.service.restart()
        self.assertEqual(self.admin.submit(job("true"), key), first)
        self.assertFault("InvalidRequestMessage", "different job", self.admin.submit, job("false"), key)
        self.assertNotEqual(self.service.user("ann").submit(job("true"), key), first)

    def test_malformed_requests(self):
        self.assertFault("InvalidRequestMessage", "not well-formed", self.admin.post, b"<a><b></a>")
        self.assertFault("InvalidRequestMessage", "ActivityDocument", self.admin.call, "bes:CreateActivity")
        self.assertFault(
            "InvalidRequestMessage", "bes:Identifer", self.admin.call, "bes:TerminateActivities", "<bes:Identifer/>"
        )
        self.assertFault("UnsupportedFeature", "Unheard", self.admin.call, "bes:Unheard")
        header = '<x:Must xmlns:x="urn:x" s:mustUnderstand="1"/>'
        fault = self.assertFault(None, "Must", self.admin.call, "besd:WhoAmI", header=header)
        self.assertTrue(text(fault, "faultcode").endswith(":MustUnderstand"))

    def test_addressing(self):
        reply = self.admin.call("bes:GetActivityStatuses", header=tag("wsa:MessageID", "urn:x:1"))
        self.assertEqual(text(reply, "//wsa:RelatesTo"), "urn:x:1")
        self.assertEqual(text(reply, "//wsa:Action"), NS["bes"] + "/BESFactoryPortType/GetActivityStatusesResponse")

    def test_no_path_or_link_leads_out_of_the_folder(self):
        secret = self.service.state / "ca.key"
        id = self.admin.submit(
            shell(f"echo 0123456 >f; ln -s {secret} link; ln -s .. up; mkfifo pipe; ln -sf {secret} ../stderr")
        )
        self.admin.wait(id)
        self.assertEqual(self.admin.read(id, name="f", more=tag("besd:Offset", 2) + tag("besd:Length", 3)), b"234")
        for name in ("link", "up/stdout", "../stdout", secret):
            self.assertFault("InvalidRequestMessage", "leads out", self.admin.read, id, name=name)
        self.assertFault("InvalidRequestMessage", "leads out", self.admin.read, id, "stderr")
        self.assertFault("InvalidRequestMessage", "regular", self.admin.read, id, name="pipe")

    def test_a_link_that_leads_back_in_is_followed(self):
        id = self.admin.submit(shell('mkdir -p a/b; echo in >a/f; ln -s "$PWD/a" whole; ln -s ../f a/b/up; ln -s loop loop'))
        self.admin.wait(id)
        for name in ("whole/f", "a/b/up", "whole/b/up"):
            self.assertEqual(self.admin.read(id, name=name), b"in\n")
        self.assertFault("InvalidRequestMessage", "links", self.admin.read, id, name="loop")

    def test_a_folder_that_is_swapped_for_a_link_meanwhile_leads_nowhere(self):
        swapping = f"""import ctypes, os
os.mkdir("d"); open("d/ca.key", "w").write("mine"); os.symlink("{self.service.state}", "other"); print(flush=True)
while True: ctypes.CDLL(None).renameat2(-100, b"d", -100, b"other", 2)"""
        id = self.admin.submit(job(sys.executable, "-c", swapping))
        until(lambda: self.admin.read(id), "the swapping to begin")
        read = []
        while len(read) < 200 or len(set(read)) < 2:
            try:
                read.append(self.admin.read(id, name="d/ca.key"))
            except Fault:
                read.append(None)
            self.assertLess(len(read), 5000)
        self.assertEqual(set(read), {b"mine", None})

    def test_extensions_are_kept_and_named_and_requirements_are_not_ignored(self):
        extension = '<x:Note xmlns:x="urn:x" a="1"> kept &amp; whole </x:Note>'
        reply = self.admin.call("bes:CreateActivity", tag("bes:ActivityDocument", job("true", rest=extension)))
        self.assertIn("x:Note", text(reply, "besd:Ignored"))
        self.assertEqual(text(self.admin.one("bes:GetActivityDocuments", 1), ".//*[@a='1']"), " kept & whole ")
        two = extension + exactly("TotalDiskSpace", 1)
        fault = self.assertFault("UnsupportedFeature", "TotalDiskSpace", self.admin.submit, job("true", resources=two))
        self.assertEqual(len(find(fault, ".//bes:Feature")), 2)

    def test_application_name(self):
        def named(name):
            arguments = tag("hpcpa:HPCProfileApplication", tag("hpcpa:Argument", "own"))
            return job().replace("<jsdl:Application>", "<jsdl:Application>" + tag("jsdl:ApplicationName", name) + arguments)

        self.assertEqual(self.admin.output(named("echo")), b"site own\n")
        self.assertFault("UnsupportedFeature", "Gaussian", self.admin.submit, named("Gaussian"))

    def test_the_sample_requests(self):
        self.service.user("ann")

        def send(name):
            sample = (ROOT / "tests/fixtures/requests" / name).read_bytes()
            return self.service.client().post(sample.replace(b"USER", b"ann").replace(b"PASSWORD", b"secret of ann"))

        self.assertEqual(text(send("create.xml"), ".//besd:ActivityId"), "1")
        self.admin.wait(1)
        self.assertEqual(self.admin.read(1), b"[  two  words ][][$(date)'\"]")
        self.assertEqual(self.admin.summary(1)["name"], "naïve & 計算")
        self.assertEqual(text(send("status-old-client.xml"), ".//@state"), "Finished")
        self.assertEqual(find(send("filter-activities.xml"), ".//bes:ActivityReference"), [])
        self.assertEqual(text(send("filter-compact.xml"), ".//af:NodeCount"), "1")
        self.assertEqual(text(send("filter-fits.xml"), ".//besd:Verdict/@when"), "never")

    def test_a_job_that_outgrows_its_memory(self):
        script = "x=$(head -c 100000000 /dev/zero | tr '\\0' x); sleep 600"
        id = self.admin.submit(shell(script, resources=exactly("IndividualPhysicalMemory", 20e6)))
        self.assertEqual(self.admin.wait(id), ("Failed", "", "out-of-memory"))

    def test_a_job_whose_shepherd_is_killed_is_lost_and_never_runs_again(self):
        marks = self.service.folder / "marks"
        id = self.admin.submit(shell(f"echo ran >>{marks}; echo $PPID $$; sleep 600"))
        shepherd, process = map(int, until(lambda: self.admin.read(id)).split())
        self.service.stop()
        os.kill(shepherd, signal.SIGKILL)
        self.service.start()
        self.assertEqual(self.admin.wait(id), ("Failed", "", "lost"))
        until(lambda: not alive(process), "its processes to be ended")
        self.assertEqual(marks.read_text(), "ran\n")

    def test_check_says_that_the_kernel_holds_no_job_here(self):
        checked = self.service.besd("check").stdout
        self.assertRegex(checked, "WARNING  the kernel does not hold jobs .*: .*(Delegate=yes|Linux 5.10)")

    def test_a_job_has_none_of_our_descriptors(self):
        self.service.wrapper = ["bash", "-c", 'exec "$@" 3</dev/null 7</dev/null 900</dev/null', "-"]
        self.service.restart()
        self.assertEqual(self.admin.output(shell("ls /proc/$$/fd")).split(), [b"0", b"1", b"2"])

    def test_settings_errors_name_the_line(self):
        for settings, message in {
            "\n[nodes]\nstale_after = 1": ":3: unknown setting 'nodes.stale_after'",
            '[backend]\nkind = "pbs"': ":2: backend.kind must be one of",
            "[limits]\nconnections = -1": ":2: limits.connections must be a whole number",
        }.items():
            self.service.config.write_text(settings)
            self.assertIn(message, self.service.besd(check=False).stderr)

    def test_help_version_and_wrong_usage(self):
        for program in ("besd", "bes", "bes-agent", "bes-launcher", "bes-runner"):
            self.assertIn("Usage", run(BIN / program, "--help").stdout)
            self.assertRegex(run(BIN / program, "--version").stdout, program + r" \d")
            self.assertEqual(run(BIN / program, "--nonsense", check=False).returncode, 2)
