"""Arrays as Slurm's own, in subarrays that the site allows."""
from support.service import run
from support.slurm import SlurmTest, in_slurm, sbatch
from support.soap import shell, tag, until

COUNTED = 'echo >>submits; exec $REAL "$@"'
COUNTING_POLLS = 'echo >>polls; exec $REAL "$@"'


class Subarrays(SlurmTest):
    def array(self, indexes, script="true", **options):
        marked = f"echo $BES_ARRAY_INDEX $SLURM_ARRAY_TASK_ID >>{self.service.folder}/marks; {script}"
        return self.admin.submit(shell(marked, rest=tag("besd:Array", indexes), **options))

    def elements(self, array):
        return self.admin.get(f"/api/v1/activities?array={array}")["activities"]

    def assertEachRanOnce(self, array, indexes):
        self.assertEqual(self.admin.wait(array)[0], "Finished", self.elements(array))
        self.assertCountEqual((self.service.folder / "marks").read_text().splitlines(), [f"{n} {n}" for n in indexes])

    def submits(self):
        return len((self.service.folder / "submits").read_text())

    def test_indexes_past_the_sites_largest_go_in_subarrays(self):
        self.configure("MaxArraySize=10")
        self.serve_wrapped(sbatch=COUNTED)
        array = self.array("1-25,1000000")
        self.assertEachRanOnce(array, [*range(1, 26), 1000000])
        self.assertEqual(self.submits(), 4)
        subarray = self.elements(array)[0]["localId"].split("_")[0]
        self.assertEqual(len(self.admin.ids(tag("besd:LocalId", subarray))), 9)
        self.assertEqual(self.admin.get("/api/v1/activities")["totalActivities"], 27)

    def test_a_site_without_arrays_gets_single_jobs(self):
        self.configure("MaxArraySize=0")
        self.serve()
        self.assertEachRanOnce(self.array("1-3%2"), [1, 2, 3])

    def test_a_subarray_shrinks_to_what_the_queue_can_hold(self):
        self.configure("MinJobAge=2", change=lambda text: text.replace("MaxJobCount=100000", "MaxJobCount=30"))
        self.serve()
        self.assertEachRanOnce(self.array("1-32"), range(1, 33))

    def test_a_lost_answer_does_not_submit_the_subarray_twice(self):
        self.serve_wrapped(
            sbatch='echo >>submits; $REAL "$@" >/dev/null; echo "Socket timed out on send/recv operation" >&2; exit 1'
        )
        self.assertEachRanOnce(self.array("1-5"), range(1, 6))
        self.assertEqual(self.submits(), 1)

    def test_slurms_own_commands_on_waiting_elements_are_followed(self):
        self.serve()
        script, gate = self.gated()
        array = self.array("1-4%1", script)
        self.admin.wait(array, "Running")
        run("scancel", self.local_id(array + 4))
        self.assertEqual(self.admin.wait(array + 4)[0], "Cancelled")
        self.admin.one("besd:HoldActivities", array + 3)
        until(lambda: in_slurm(self.local_id(array + 3), "Reason") == "JobHeldUser", "the hold")
        gate.touch()
        self.assertEqual(self.admin.wait(array + 2)[0], "Finished")
        self.admin.one("besd:ReleaseActivities", array)
        self.admin.wait(array)
        self.assertEqual([one["state"] for one in self.elements(array)], ["Finished"] * 3 + ["Cancelled"])

    def test_released_elements_wait_for_the_subarray_that_took_their_place(self):
        self.configure("MaxArraySize=5")
        self.serve_wrapped(squeue=COUNTING_POLLS)
        folder = self.service.folder
        array = self.array("1-6%2", f"while [ ! -e {folder}/$BES_ARRAY_INDEX ] && [ -e {folder} ]; do sleep 0.05; done")

        def finish(*indexes):
            for index in indexes:
                (folder / str(index)).touch()

        for index in (1, 2):
            self.admin.wait(array + index, "Running")
        self.admin.each("besd:HoldActivities", array + 3, array + 4)
        finish(1, 2)
        for index in (5, 6):
            self.admin.wait(array + index, "Running")
        self.admin.one("besd:ReleaseActivities", array)
        for _ in range(2):
            self.await_polls()
            self.assertEqual([in_slurm(self.local_id(array + index), "Reason") for index in (3, 4)], ["JobHeldUser"] * 2)
            self.assertIn("array's limit", self.admin.reason(array + 3))
            self.assertNotIn("held", self.admin.summary(array + 3))
            self.service.restart()
        finish(3, 4, 5, 6)
        self.assertEachRanOnce(array, range(1, 7))

    def test_a_released_element_that_went_singly_waits_for_room(self):
        self.configure("MaxArraySize=0")
        self.serve_wrapped(squeue=COUNTING_POLLS)
        script, gate = self.gated()
        later = tag("besd:SchedulerOption", "--begin=now+1hour")
        array = self.admin.submit(shell(script, resources=later, rest=tag("besd:Array", "1-2%1")))
        self.local_id(array + 1)
        self.admin.one("besd:HoldActivities", array + 1)
        run("scontrol", "update", f"JobId={self.local_id(array + 2)}", "StartTime=now")
        self.admin.wait(array + 2, "Running")
        self.admin.one("besd:ReleaseActivities", array + 1)
        self.await_polls()
        self.assertEqual(in_slurm(self.local_id(array + 1), "Reason"), "JobHeldUser")
        gate.touch()
        until(lambda: in_slurm(self.local_id(array + 1), "Reason") != "JobHeldUser", "the release")

    def test_an_outside_array_is_grouped(self):
        self.serve()
        local_id = sbatch("--hold", "--array=3-5", "--wrap=[ $SLURM_ARRAY_TASK_ID != 4 ]")
        array = self.outside_job(local_id)
        until(lambda: len(self.elements(array)) == 3)
        self.admin.one("besd:ReleaseActivities", array)
        self.assertEqual(self.admin.wait(array), ("Failed", "", "elements"))
        self.assertEqual(
            {one["arrayIndex"]: one["state"] for one in self.elements(array)}, {3: "Finished", 4: "Failed", 5: "Finished"}
        )
