"""The packages on a whole machine: docs/deploy.md as written, an upgrade, a file server that goes away, and cgroups."""
import json
import re
import shlex
import unittest

from support.guest import Guest, released_packages
from support.soap import ROOT

BESD = "besd --config /etc/besd/besd.toml"
ADMIN = "bes --config /var/lib/besd/client.toml"
METRICS = "cd /var/lib/besd; curl -sS --cacert ca.crt --cert admin.crt --key admin.key https://head:8443/metrics"


def as_user(name, script, folder="/"):
    """su would hang on a home folder that is away."""
    entering = shlex.quote(f"cd {folder}; {script}")
    return f"setpriv --reuid {name} --regid {name} --init-groups env HOME=/nonexistent sh -ec {entering}"


class GuestTest(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.guest = Guest(cls.addClassCleanup)

    @classmethod
    def follow(cls, page, folder):
        commands = "".join(re.findall(r"(?s)```sh\n(.*?)```", page))
        names = "HEAD=head NODE=head ACCOUNT=ann EXPORTED=/export/srv BACKUP=/var/tmp/backup"
        return cls.guest.run(f"set -u; cd {folder}; {names}\n{commands}")

    def ann(self, script, folder="/"):
        return self.guest.run(as_user("ann", script, folder))

    def status(self, id):
        return json.loads(self.ann(f"bes --json jobs --ids {id}"))["activities"][0]

    def end_of(self, id):
        self.guest.attempt(as_user("ann", f"timeout 300 bes wait {id}"))
        job = self.status(id)
        return job["state"], job.get("reason")

    def start_gated(self, options="", then="echo done"):
        gate = self.guest.run("mktemp -u /export/srv/gate.XXXXXX")
        script = shlex.quote(f"echo begun; until [ -e {gate} ]; do sleep 2; done; {then}")
        id = self.ann(f"bes submit {options} -- sh -c {script}")
        self.guest.await_true(as_user("ann", f"bes logs {id} | grep begun"))
        return id, gate

    def await_agent(self):
        self.guest.await_true(f"{ADMIN} --json nodes head | grep processorsBusy")

    def use_settings(self, change):
        self.guest.run("cp /etc/besd/besd.toml /root/before.toml")
        self.addCleanup(self.guest.run, "cp /root/before.toml /etc/besd/besd.toml; systemctl restart bes-launcher besd")
        self.guest.run(f"sed -i {shlex.quote(change)} /etc/besd/besd.toml; systemctl restart bes-launcher besd")


class Deployed(GuestTest):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        steps, cls.variants = (ROOT / "docs/deploy.md").read_text().split("## Variants")
        cls.output = cls.follow(steps.split("## What a full installation needs")[1], "/root/packages")

    def test_1_the_page_works_with_root_squash(self):
        self.assertIn("Permission denied", self.guest.attempt("mkdir /srv/as-root")[1])
        self.assertRegex(self.output, r"(?m)^ann$")
        self.assertRegex(self.output, r"Finished +ann +ann ")
        self.await_agent()
        self.assertNotRegex(self.ann("bes run --fresh -- env"), "LD_|/usr/lib/bes")

    def test_2_starting_besd_starts_the_launcher(self):
        self.guest.run("systemctl stop besd bes-launcher; systemctl start besd")
        self.assertRegex(self.ann("bes run --fresh -- id -un"), r"^ann\n.* Finished$")

    def test_3_slurm_kills_a_job_for_its_memory(self):
        id = self.ann("bes submit --fresh --mem 40M -- dd if=/dev/zero of=/dev/null bs=100M count=1")
        self.assertEqual(self.end_of(id), ("Failed", "out-of-memory"))

    def test_4_the_file_server_goes_away(self):
        self.addCleanup(self.guest.run, "systemctl start nfs-server")
        self.guest.run("sync; echo 2 >/proc/sys/vm/drop_caches; systemctl stop nfs-server")
        early = self.ann("bes submit --fresh -- echo early")
        self.guest.await_true(as_user("ann", f"bes why {early} | grep /srv/besd-jobs"), 30)
        self.guest.await_true("journalctl -u besd | grep 'folder /srv/besd-jobs'", 10)
        self.guest.run("sleep 60")  # For that long, the kernel answers some calls from what it remembers of NFS.
        for order in ("stop besd bes-agent bes-launcher", "start besd bes-agent"):
            self.guest.run(f"timeout 20 systemctl {order}")
        late = self.ann("bes submit --fresh -- echo late")
        self.guest.await_true(as_user("ann", f"bes why {late} | grep /srv/besd-jobs"), 30)
        self.guest.await_true(METRICS + """ | grep -F 'besd_folder_up{folder="/srv/besd-jobs"} 0'""", 10)
        status, checked = self.guest.attempt(f"timeout 30 {BESD} check")
        self.assertEqual(status, 1, checked)
        self.assertIn("jobs.folder /srv/besd-jobs hangs", checked)
        self.assertIn("/home hangs", checked)
        self.await_agent()

        self.guest.run("systemctl start nfs-server")
        self.assertEqual([self.end_of(id) for id in (early, late)], [("Finished", None)] * 2)
        self.assertEqual(self.ann(f"bes logs {early}; bes logs {late}"), "early\nlate")

    def test_5_only_the_jobs_on_a_mount_that_hangs_wait_for_it(self):
        self.guest.run("install -d -m 1733 /var/tmp/jobs")
        self.use_settings("s|/srv/besd-jobs|/var/tmp/jobs|")
        self.addCleanup(self.guest.run, "systemctl start nfs-server")
        self.guest.run("systemctl stop nfs-server")
        at_home = self.ann("bes submit --chdir /home/ann -- true")
        self.guest.await_true(as_user("ann", f"bes why {at_home} | grep 'folder /home,'"), 40)
        self.assertRegex(self.guest.run(as_user("bob", "timeout 100 bes run --fresh -- id -un")), r"^bob\n.* Finished$")
        self.guest.run("systemctl start nfs-server")
        self.assertEqual(self.end_of(at_home), ("Finished", None))

    def assert_kernel_holds_jobs(self, units, bes):
        def ann(script):
            return self.guest.run(bes(script))

        self.assertIn("ok       the kernel holds jobs", self.guest.run(f"{BESD} check"))
        # Too short a peak for anything but the kernel to see.
        status, said = self.guest.attempt(bes("run --mem 30M -- dd if=/dev/zero of=/dev/null bs=40M count=1"))
        self.assertNotEqual(status, 0)
        self.assertIn("more than the 30M of memory", said)

        waiting = "until [ -e /var/tmp/go ]; do sleep 1; done; cd /sys/fs/cgroup$(cut -d: -f3 /proc/self/cgroup)"
        id = ann(f"submit --mem 30M -- sh -c {shlex.quote(f'echo begun; {waiting}; cat memory.max cpu.max')}")
        self.guest.await_true(bes(f"logs {id}") + " | grep begun")
        for unit in units:
            self.guest.run(f"systemctl restart {unit}")
            killed = self.guest.run(f"systemctl show -P MainPID {unit}")
            self.guest.run(f"kill -KILL {killed}")
            self.guest.await_true(f"systemctl is-active {unit} && [ $(systemctl show -P MainPID {unit}) != {killed} ]", 40)
        self.guest.await_true("grep 100000.100000 /sys/fs/cgroup/system.slice/bes*/job-*/cpu.max", 10)
        self.guest.run("touch /var/tmp/go")
        ann(f"wait {id}")
        self.assertEqual(ann(f"logs {id}"), f"begun\n{30 << 20}\n100000 100000")
        self.guest.run("rm /var/tmp/go")
        self.guest.await_true("! ls /sys/fs/cgroup/system.slice/bes*/ | grep job-", 10)

    def test_6_the_kernel_holds_local_jobs_of_each_account(self):
        self.use_settings(r"/^\[backend\]/,$d")
        self.assert_kernel_holds_jobs(
            ("besd", "bes-launcher"), lambda words: as_user("ann", "bes " + re.sub("^(run|submit)", r"\1 --fresh", words))
        )
        leaving = "for file in /sys/fs/cgroup/system.slice/bes-launcher.service/*/cgroup.procs; do echo $$ >$file && exit 1; done"
        self.ann(f"bes run --fresh -- sh -c {shlex.quote(leaving + '; true')}")

    def test_7_with_no_launcher_in_the_settings_none_runs_and_the_kernel_still_holds_jobs(self):
        self.use_settings(r"/^\[accounts\]/,$d")
        self.guest.await_true("! systemctl is-active bes-launcher && ! systemctl is-failed bes-launcher", 10)
        self.assert_kernel_holds_jobs(("besd",), lambda words: f"{ADMIN} {words}")

    def test_8_a_node_that_is_shut_down_has_not_preempted_its_job(self):
        # Slurm calls the job failed if the node could still report, and otherwise takes the node for lost.
        for before, reason in (("true", "signal"), ("pkill -KILL -f '^slurmstepd: '", "node-failure")):
            id, _ = self.start_gated("--fresh")
            self.guest.run(before)
            self.guest.reboot()
            # The controller went down with the node here, and so could not give the node up as it does elsewhere.
            self.guest.run("scontrol update NodeName=head State=DOWN Reason=silent")
            self.guest.attempt("scontrol update NodeName=head State=RESUME")  # It may be back by itself.
            self.guest.await_true("systemctl is-active besd && systemctl is-active bes-launcher")
            self.assertEqual(self.end_of(id), ("Failed", reason))
            self.assertRegex(self.ann(f"bes why {id}"), "shutdown|shut down")

    def test_9_a_standby_takes_over_from_a_backup(self):
        running, gate = self.start_gated("--fresh")
        self.guest.run(f"{BESD} backup /var/tmp/backup; systemctl disable --now besd; rm -r /var/lib/besd")
        section = (ROOT / "docs/operating.md").read_text().split("## A cold standby")[1].split("\n## ")[0]
        self.follow(section, "/")
        self.guest.run(f"touch {gate}")
        self.assertEqual(self.end_of(running), ("Finished", None))
        self.assertRegex(self.ann("bes run --fresh -- id -un"), r"^ann\n.* Finished$")

    def test_last_the_variants_on_the_page(self):
        self.assertRegex(self.follow(self.variants, "/root/packages"), r"Finished +ann +/O=Lab/CN=Ann")
        self.await_agent()
        self.assertRegex(self.guest.run("su - bob -c 'bes run -- id -un'"), r"^bob\n.* Finished$")
        self.guest.run("echo bob:right | chpasswd")
        asking = "curl -s -o /dev/null -w '%{http_code} ' --cacert /var/lib/besd/ca.crt https://head:8443/api/v1/activities -u"
        self.assertEqual(self.guest.run(f"{asking} bob:right; {asking} bob:wrong"), "200 401")


class Upgrade(GuestTest):
    def test_everything_stays_from_version_1_1(self):
        page = (released_packages() / "docs/deploy.md").read_text().split("## Variants")[0]
        self.follow(page.replace("-m 1733 /srv", "-m 1733 /export/srv"), "/root/released")
        token = self.ann("bes token create").split()[0]
        running, gate = self.start_gated()
        held = self.ann("bes submit --hold -- echo held")
        kept = "cat /etc/besd/*.toml /var/lib/besd/ca.crt; id besd bes-agent; systemctl is-enabled besd bes-launcher bes-agent"
        before = self.guest.run(kept)

        self.guest.run("apt-get install -y /root/packages/*.deb")
        self.assertEqual(self.guest.run(kept), before)
        self.assertIn("/usr/lib/besd/", self.guest.run("cat /proc/$(systemctl show -P MainPID besd)/maps"))
        self.assertEqual(self.status(running)["state"], "Running")
        self.guest.run(f"touch {gate}")
        self.ann(f"BES_TOKEN={token} bes release {held}")
        self.assertEqual([self.end_of(id) for id in (running, held)], [("Finished", None)] * 2)
        self.assertEqual(self.ann(f"for id in 1 {running} {held}; do bes logs $id; done"), "ann\nbegun\ndone\nheld")
        self.await_agent()
        self.guest.run(f"{BESD} check; apt-get purge -y besd bes-agent bes-client; test -s /var/lib/besd/besd.db")

    def test_local_jobs_from_version_1_1_go_on_and_new_ones_are_held_by_the_kernel(self):
        self.guest.run("rm -rf /etc/besd /var/lib/besd; apt-get install -y /root/released/*.deb; systemctl enable --now besd")
        running = self.guest.run(f"{ADMIN} submit -- sh -c 'echo begun; until [ -e /var/tmp/go ]; do sleep 1; done'")
        self.guest.await_true(f"{ADMIN} logs {running} | grep begun")
        self.guest.run("apt-get install -y /root/packages/*.deb")
        self.assertIn("ok       the kernel holds jobs", self.guest.run(f"{BESD} check"))
        self.guest.run(f"[ $(systemctl is-active bes-launcher) = inactive ]; touch /var/tmp/go; {ADMIN} wait {running}")
