"""A hold, a release or a cancel that cannot take effect in Slurm is refused."""
from support.service import as_account, needs_accounts, run
from support.slurm import SlurmTest, in_slurm
from support.soap import job, shell, tag, until


class OrdersWithoutEffect(SlurmTest):
    def waiting_job(self):
        id = self.admin.submit(job("true", resources=tag("besd:SchedulerOption", "--begin=now+1hour")))
        self.local_id(id)
        return id

    def assertRefused(self, words, *arguments):
        result = self.service.bes(*arguments, check=False)
        self.assertEqual(result.returncode, 1, result.stdout)
        self.assertIn(words, result.stderr)

    def test_a_hold_that_is_not_the_owners_is_neither_released_nor_replaced(self):
        self.serve()
        id = self.waiting_job()
        run("scontrol", "hold", self.local_id(id))
        self.await_reason(id, "JobHeldAdmin")
        for verb in ("release", "hold"):
            self.assertRefused("ask an administrator", verb, id)
        self.assertEqual(in_slurm(self.local_id(id), "Reason"), "JobHeldAdmin")

    def test_a_hold_that_the_site_forbids_is_refused(self):
        self.serve_wrapped(scontrol='[ $1 != uhold ] || { echo "Access/permission denied" >&2; exit 1; }; exec $REAL "$@"')
        id = self.waiting_job()
        self.assertRefused("did not hold", "hold", id)
        self.assertNotIn("held", self.admin.summary(id))

    def test_a_hold_that_the_jobs_start_overtakes_is_refused(self):
        # The job is running by the time that sbatch answers.
        self.serve_wrapped(sbatch='$REAL "$@"; while [ -e hang ]; do sleep 0.05; done')
        (self.service.folder / "hang").touch()
        id = self.admin.submit(shell(f"touch {self.service.folder}/began; sleep 600"))
        until((self.service.folder / "began").exists, "the job to begin")
        command = (self.service.bin / "bes", "--config", self.service.state / "client.toml", "hold", id)
        client = self.background(*command, stdout=-1, stderr=-1, text=True)
        until(lambda: self.admin.summary(id).get("held"), "the hold to be recorded")
        (self.service.folder / "hang").unlink()
        self.assertEqual(client.wait(60), 1)
        self.assertIn("before the hold could take effect", client.stderr.read())

    def check_refused_for(self, account, words):
        local_id = run("sbatch", "--parsable", "--begin=now+1hour", "--wrap=true", cwd="/", **as_account(account)).stdout.strip()
        self.addCleanup(run, "scancel", local_id)
        id = self.outside_job(local_id)
        for verb in ("hold", "release", "cancel"):
            self.assertRefused(words, verb, id)
        self.assertNotIn("held", self.admin.summary(id))
        self.assertNotIn("audit: terminate", self.service.log())

    @needs_accounts
    def test_another_accounts_job_needs_a_launcher(self):
        self.serve()
        self.check_refused_for("user1", "needs bes-launcher")

    @needs_accounts
    def test_the_launcher_must_accept_the_jobs_account(self):
        self.serve(several_accounts=True)
        self.check_refused_for("root", "root or a system account")
