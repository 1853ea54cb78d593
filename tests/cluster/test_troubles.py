"""An accepted job waits out every passing trouble, and nothing slow holds up anything else."""
import collections
import shutil
import signal
import socket
from pathlib import Path

from support.service import needs_accounts, run
from support.slurm import CLUSTER, SlurmTest, in_slurm, on, sbatch, start_controller, stop_controller
from support.soap import job, shell, until

PASS_ON = 'exec $REAL "$@"'
HANGING = 'while [ -e hang ]; do touch hanging; sleep 0.05; done; exec $REAL "$@"'


def failing(word, *lines):
    """An sbatch that prints these errors for a job with the word in its options, for as long as there is no file "fixed"."""
    errors = "; ".join(f'echo "sbatch: error: {line}" >&2' for line in lines)
    return f'case "$*" in *{word}*) [ -e fixed ] || {{ {errors}; exit 1; }};; esac; {PASS_ON}'


class PassingTroubles(SlurmTest):
    def test_a_refusal_in_the_sites_words_fails_that_job_alone(self):
        words = "GPU jobs are temporarily not allowed; check your connection"
        self.serve_wrapped(sbatch=failing("refused", words, "Batch job submission failed: Unspecified error"))
        refused, other = self.admin.submit(job("true", name="refused")), self.admin.submit(job("true"))
        self.assertEqual([self.admin.wait(id)[2] for id in (refused, other)], ["start-failed", ""])
        self.assertIn(words, self.admin.reason(refused))

    def test_an_unknown_error_is_waited_out_and_holds_up_no_other_job(self):
        self.serve_wrapped(sbatch=failing("odd", "Batch job submission failed: The flux capacitor is cold"))
        odd = self.admin.submit(job("true", name="odd"))
        self.await_reason(odd, "flux capacitor")
        self.assertEqual(self.admin.wait(self.admin.submit(job("true")))[0], "Finished")
        (self.service.folder / "fixed").touch()
        self.assertEqual(self.admin.wait(odd)[0], "Finished")

    def test_a_sites_words_are_not_taken_for_an_outage(self):
        self.serve_wrapped(sbatch=failing("odd", "connection refused: give --ntasks-per-socket", "cli_filter plugin terminated"))
        self.assertEqual(self.admin.wait(self.admin.submit(job("true", name="odd")))[2], "start-failed")

    def test_a_job_that_alone_gets_no_answer_is_passed(self):
        self.serve_wrapped(sbatch=failing("odd", "Unable to contact slurm controller (connect failure)"))
        self.await_reason(self.admin.submit(job("true", name="odd")), "to answer")
        self.assertEqual(self.admin.wait(self.admin.submit(job("true")))[0], "Finished")

    def test_a_limit_on_one_scripts_partition_holds_up_no_other_script(self):
        run("scontrol", "create", "PartitionName=full", "Nodes=big")
        self.addCleanup(run, "scontrol", "delete", "PartitionName=full", check=False)
        verdict = "Batch job submission failed: accounting/QOS policy"
        self.serve_wrapped(sbatch=failing("partition=full", "MaxSubmitJobs", verdict))

        def submit(partition):
            return self.admin.api("POST", "activities", {"script": f"#!/bin/sh\n#SBATCH -p {partition}\ntrue\n"})[1]["id"]

        self.await_reason(submit("full"), "submit limit")
        self.assertEqual(self.admin.wait(submit("main"))[0], "Finished")

    def send_late_copy(self, then):
        """The first sbatch seems to fail. Gives the activity, and a function that lets that copy arrive after all."""
        first = "printf '%s\\0' \"$@\" >options; for path; do :; done; cp \"$path\" script; echo Socket timed out >&2; exit 1"
        self.serve_wrapped(sbatch=f"if [ ! -e options ]; then {first}; fi; {then}")
        id = self.admin.submit(job("touch", str(self.service.folder / "ran")))

        def arrive(*more):
            *options, path = (self.service.folder / "options").read_text().split("\0")[:-1]
            Path(path).parent.mkdir()
            return sbatch(*options, *more, shutil.copy(self.service.folder / "script", path))

        return id, arrive

    def test_a_late_copy_is_followed_while_the_job_waits_to_be_submitted_again(self):
        id, arrive = self.send_late_copy(failing("", "MaxSubmitJobs", "Batch job submission failed: accounting/QOS policy"))
        self.await_reason(id, "submit limit")
        late = arrive("--hold")
        self.assertEqual(self.local_id(id), late)
        run("scancel", late)
        (self.service.folder / "fixed").touch()
        self.assertEqual((self.admin.wait(id)[0], (self.service.folder / "ran").exists()), ("Cancelled", False))

    def test_a_hold_on_one_copy_holds_the_job(self):
        id, arrive = self.send_late_copy('exec $REAL --hold "$@"')
        held = self.local_id(id)
        spare = arrive("--begin=now+1hour")
        until(lambda: in_slurm(spare, "State") == "CANCELLED", "the spare copy to be cancelled")
        run("scontrol", "release", held)
        self.assertEqual(self.admin.wait(id)[0], "Finished")

    def test_a_banner_before_the_id(self):
        self.serve_wrapped(sbatch=f"echo Welcome; echo 2026; {PASS_ON}")
        self.assertEqual(self.admin.wait(self.admin.submit(job("true")))[0], "Finished")
        self.assertNotIn("submitting as", self.service.log())

    def test_a_controller_that_dies_in_mid_call(self):
        self.serve_wrapped(sbatch=HANGING)
        (self.service.folder / "hang").touch()
        id = self.admin.submit(job("echo", "once"))
        until((self.service.folder / "hanging").exists, "sbatch to start")
        stop_controller(signal.SIGKILL)
        try:
            with socket.create_server(("127.0.0.1", 16817)) as port:
                (self.service.folder / "hang").unlink()
                port.settimeout(0.1)

                def drop_calls():
                    try:
                        port.accept()[0].close()
                    except TimeoutError:
                        return "waiting for Slurm to answer: " in self.admin.reason(id)

                until(drop_calls, "sbatch to fail")
        finally:
            start_controller()
        self.assertEqual((self.admin.wait(id)[0], self.admin.read(id)), ("Finished", b"once\n"))

    @needs_accounts
    def test_a_full_queue_is_waited_out_in_turns(self):
        # Slurm's own words, from a queue that has as much room as the test puts in the file "room".
        full = "echo 'sbatch: error: Slurm temporarily unable to accept job, sleeping and retrying' >&2; sleep 600"
        script = f'for one in room/*; do rmdir "$one" 2>/dev/null && {PASS_ON}; done; {full}'
        self.serve_wrapped(options={"several_accounts": True}, sbatch=script)
        room = self.service.folder / "room"
        room.mkdir()
        room.chmod(0o777)
        ann, bob = self.service.user("user1"), self.service.user("user2")
        ids = [client.submit(job("true")) for client in [ann] * 20 + [bob] * 3]
        for id in (ids[19], ids[-1]):
            self.await_reason(id, "queue is full")

        def in_slurm_by_account():
            return collections.Counter(one["userName"] for one in map(self.admin.summary, ids) if "localId" in one)

        for number in range(6):
            (room / str(number)).mkdir()
            until(lambda: in_slurm_by_account().total() > number, "the room to be taken")
        self.assertGreaterEqual(in_slurm_by_account()["user2"], 2)

    def test_slurms_own_full_queue(self):
        self.configure("MaxJobCount=3")
        self.serve()
        running = self.start()["id"]
        ids = [self.admin.submit(job("sleep", "600")) for _ in range(5)]
        self.await_reason(ids[-1], "queue is full")
        self.assertEqual([self.admin.terminate(id) for id in (running, ids[-1])], ["true"] * 2)
        self.assertEqual(self.admin.ids("<af:State>Failed</af:State>"), [])


class NothingWaits(SlurmTest):
    def test_jobs_move_beside_an_scontrol_that_hangs_and_the_news_is_called_old(self):
        self.serve_wrapped(scontrol=HANGING)
        running = self.start()["id"]
        (self.service.folder / "hang").touch()
        until((self.service.folder / "hanging").exists, "scontrol to hang")
        self.assertEqual(self.admin.terminate(running), "true")
        self.assertEqual(self.admin.wait(self.admin.submit(job("true")))[0], "Finished")
        until(lambda: "not answering" in self.service.bes("nodes").stderr, "the warning")
        (self.service.folder / "hang").unlink()
        until(lambda: not self.service.bes("nodes").stderr, "the warning to go")

    def test_a_waiting_job_is_cancelled_while_slurm_is_down(self):
        self.serve()
        blocker = sbatch("-w", "small", "--exclusive", "--wrap=sleep 600")
        self.admin.wait(self.outside_job(blocker), "Running")
        id = self.admin.submit(shell(f"touch {self.service.folder}/ran", resources=on("small")))
        self.local_id(id)
        stop_controller()
        try:
            self.assertEqual(self.admin.terminate(id), "true")
        finally:
            start_controller()
        run("scancel", blocker)
        until(lambda: not run("squeue", "-h").stdout, "the queue to empty")
        self.assertFalse((self.service.folder / "ran").exists())

    @needs_accounts
    def test_one_accounts_hung_commands_stay_its_own(self):
        self.configure("PrivateData=jobs")
        hang = f'while [ "$USER" = user1 ] && [ -e hang ]; do sleep 0.05; done; {PASS_ON}'
        self.serve_wrapped(options={"several_accounts": True}, sbatch=hang, squeue=hang, scancel=hang)
        ann, bob = self.service.user("user1"), self.service.user("user2")
        anns = self.start(client=ann)["id"]
        (self.service.folder / "hang").touch()
        stuck = [ann.submit(job("true")) for _ in range(40)]
        self.assertEqual(bob.terminate(self.start(client=bob)["id"]), "true")
        self.assertEqual((ann.status(anns)[0], ann.terminate(stuck[0])), ("Running", "true"))
        (self.service.folder / "hang").unlink()
        self.assertEqual(ann.wait(stuck[-1])[0], "Finished")

    @needs_accounts
    def test_jobs_made_private_while_they_run_are_not_lost(self):
        self.configure()
        self.serve(several_accounts=True)
        ann = self.service.user("user1")
        script, gate = self.gated()
        id = ann.submit(shell(script))
        ann.wait(id, "Running")
        with open(CLUSTER / "etc/slurm.conf", "a") as settings:
            settings.write("PrivateData=jobs\n")
        run("scontrol", "reconfigure")
        bob = self.service.user("user2")
        until(lambda: bob.ids("") == [], "besd to notice")
        self.assertEqual(ann.status(id)[0], "Running")
        gate.touch()
        self.assertEqual(ann.wait(id)[0], "Finished")
