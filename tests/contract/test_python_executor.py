"""bes.Executor, against the real service. Functions are defined inside the tests, so they travel by value."""
import concurrent.futures
import contextlib
import io
import os
import re
import signal
import subprocess
import sys
import threading
import traceback
from pathlib import Path

from support.python_package import REPOSITORY, PythonTest, Relay, bes
from support.service import SLURM, run
from support.soap import until

# With these options, Python sees no installed package.
BARE_PYTHON = [sys.executable, "-E", "-S"]


class ExecutorTest(PythonTest):
    def executor(self, client=None, **fields):
        executor = bes.Executor(client or self.client, **{"python": BARE_PYTHON, **fields})
        self.addCleanup(executor.shutdown, cancel_futures=True)
        return executor

    def own_jobs(self):
        return self.client.jobs(owner="", fold_arrays=True)

    def assertNothingLeft(self):
        self.assertEqual({job.fields.files for job in self.own_jobs()}, {"removed"})
        until(lambda: not self.client.data(), "the data to go")


class Calls(ExecutorTest):
    def test_results_exceptions_and_output_come_back(self):
        class Odd(Exception):
            pass

        class Unloadable(Exception):
            def __init__(self, first, second):
                super().__init__(f"{first} and {second}")

        def fail_deep_down(error, *arguments):
            print("about to fail")
            raise error(*arguments)

        self.file("word", "sent")
        with contextlib.redirect_stdout(io.StringIO()) as printed, self.executor(cpus=1, inputs=["word"]) as executor:
            self.assertIsInstance(executor, concurrent.futures.Executor)
            large = executor.submit(lambda text, fn: (text + Path("word").read_text()) * fn, "x", fn=1 << 20)
            odd = executor.submit(fail_deep_down, Odd, 7)
            unloadable = executor.submit(fail_deep_down, Unloadable, 1, 2)
            unpicklable = executor.submit(lambda: threading.Lock())
            self.assertRaises(TypeError, executor.submit, print, threading.Lock())
        self.assertEqual(large.result(0), "xsent" * (1 << 20))
        self.assertEqual((type(odd.exception(0)), odd.exception().args, odd.job.state), (Odd, (7,), "Failed"))
        self.assertIn("in fail_deep_down", "".join(traceback.format_exception(odd.exception())))
        self.assertRaisesRegex(bes.RemoteError, "Unloadable: 1 and 2", unloadable.result)
        self.assertRaisesRegex(TypeError, "pickle", unpicklable.result)
        self.assertEqual(printed.getvalue(), "about to fail\n" * 2)
        self.assertRaisesRegex(RuntimeError, "after shutdown", executor.submit, print)
        self.assertNothingLeft()

    def test_a_script_brings_its_own_modules_to_a_bare_python(self):
        self.file("helper.py", "class Box:\n    def __init__(self, value):\n        self.value = value\n")
        self.file("package/__init__.py", "")
        self.file("package/late.py", "FACTOR = 3\n")
        self.file("spaced/tool.py", "ONE = 1\n")
        script = f"""if True:
            import bes, helper, package, spaced.tool
            def work(box):
                from package import late
                return helper.Box(box.value * late.FACTOR + spaced.tool.ONE)
            future = bes.Executor(python={BARE_PYTHON}).submit(work, helper.Box(2))
            future.add_done_callback(lambda done: print(type(done.result()) is helper.Box, done.result().value))
        """
        self.assertEqual(self.python(self.file("main.py", script)).stdout, "True 7\n")
        self.assertNothingLeft()

    def test_a_function_needs_only_the_imports_that_it_uses(self):
        self.file("driver.py", "import bes\nSTEP = 2\ndef add(a): return a + STEP\ndef needy(): return bes.Error\n")
        script = f"""if True:
            import bes, driver
            with bes.Executor(python={BARE_PYTHON}) as executor:
                added, needy = executor.submit(driver.add, 1), executor.submit(driver.needy)
            print(added.result(), repr(needy.exception()))
        """
        self.assertEqual(self.python(self.file("main.py", script)).stdout, "3 ModuleNotFoundError(\"No module named 'bes'\")\n")

    def test_a_module_that_was_edited_is_named_once(self):
        for name in ("edited", "untouched"):
            self.file(f"{name}.py", "VALUE = 1\n")
        script = """if True:
            import bes, edited, untouched, pathlib
            pathlib.Path(edited.__file__).write_text("VALUE = 22")
            with bes.Executor(hold=True) as executor:
                for _ in range(2):
                    executor.submit(abs, 1).cancel()
        """
        warnings = self.python(self.file("main.py", script)).stderr
        self.assertEqual(re.findall(r"reload\((.*)\)", warnings), ["edited"])

    def test_files_that_a_function_wrote_stay(self):
        with self.executor(python=None) as executor:
            future = executor.submit(lambda: Path("model").write_text(sys.executable))
        (file,) = future.job.get("model")
        self.assertEqual(file.read_text(), sys.executable)

    def test_files_that_an_earlier_try_wrote_stay(self):
        def train():
            if not os.path.exists("model"):
                Path("model").write_text("trained")
                signal.pause()
            return "done"

        with self.executor(time="10m" if SLURM else 2, retries=2) as executor:
            future = executor.submit(train)
            if SLURM:
                names = f"/api/v1/activities/{future.job.id}/files"
                until(lambda: any(file["name"] == "model" for file in self.admin.get(names)["files"]), "the model")
                run("scontrol", "update", f"JobId={future.job.fields.local_id}", "EndTime=now+1")
        self.assertEqual((future.result(), future.job.get("model")[0].read_text()), ("done", "trained"))

    def test_a_different_python_is_named(self):
        self.file("other.py", "import runpy, sys\nsys.version_info = (3, 6)\ndel sys.argv[0]\n"
                              "runpy.run_path(sys.argv[0], run_name='__main__')\n")
        other = self.executor(python=[sys.executable, self.here / "other.py"]).submit(abs, -1)
        absent = self.executor(python="/absent/python").submit(abs, -1)
        both = f"is CPython 3.6, and this one is CPython 3.{sys.version_info[1]}"
        self.assertRaisesRegex(bes.PythonMismatch, both, other.result)
        self.assertRaisesRegex(bes.JobFailed, "/absent/python", absent.result)

    def test_a_job_that_dies_raises_with_the_reason(self):
        executor = self.executor()
        killed = executor.submit(lambda: os.kill(os.getpid(), signal.SIGKILL))
        left = executor.submit(lambda: (print("leaving", file=sys.stderr, flush=True), os._exit(0)))
        self.assertEqual((killed.exception(60).reason, killed.exception().job_id), ("signal", killed.job.id))
        self.assertRaisesRegex(bes.JobFailed, "(?s)no result.*leaving", left.result, 60)

        late = self.executor(time="5m" if SLURM else 1).submit(signal.pause)
        if SLURM:
            until(late.running, "the job to start")
            run("scancel", late.job.fields.local_id)
        self.assertIsInstance(late.exception(60), bes.JobFailed)
        self.assertIn("Cancelled" if SLURM else "time-limit", str(late.exception()))

    def test_mistakes_are_errors(self):
        self.assertRaisesRegex(bes.InputError, "map makes the array", self.executor, array="1-2")
        self.assertRaisesRegex(bes.InputError, "max_workers=4", bes.Executor, 4)
        self.assertRaisesRegex(bes.ServiceError, "cpu", self.executor(cpu=1).submit, abs, 1)
        self.assertRaisesRegex(bes.InputError, "chunksize", self.executor().map, abs, [1], chunksize=0)
        self.assertEqual(list(self.executor().map(abs, [])), [])
        self.assertEqual(self.own_jobs(), [])


class Maps(ExecutorTest):
    def test_a_map_is_one_array_whose_arguments_are_shared(self):
        def work(number, power):
            return number**power, os.path.islink("bes-python")

        with self.executor(max_workers=2) as executor:
            results = executor.map(work, range(7), iter([2] * 9), chunksize=3)
            self.assertEqual(list(results), [(number**2, True) for number in range(7)])
        (array,) = self.own_jobs()
        self.assertEqual((array.name, array.fields.array_size), ("work", 3))
        self.assertNothingLeft()

    def test_an_exception_or_a_timeout_cancels_the_rest(self):
        with self.executor() as executor:
            results = executor.map(lambda number: signal.pause() if number < 0 else 1 / number, [1, 0, -1])
            self.assertEqual(next(results), 1)
            self.assertRaises(ZeroDivisionError, next, results)
        with self.executor(hold=True) as executor:
            self.assertRaises(concurrent.futures.TimeoutError, list, executor.map(abs, [1], timeout=0.1))
        self.assertEqual([job.state for job in self.own_jobs()], ["Cancelled"] * 2)
        self.assertNothingLeft()

    def test_files_of_elements_that_had_returned_outlast_the_cancel(self):
        def work(name):
            return name and Path(name).write_text("kept")

        def hold_back_news(request, answer):
            if "changedAfter" in request.path:
                may_follow.wait(60)
            return answer

        may_follow = threading.Event()
        self.addCleanup(may_follow.set)
        with self.executor(Relay(self, hold_back_news).client) as executor:
            results = executor.map(work, ["", "model"], timeout=0)
            (array,) = self.own_jobs()
            array.wait(60)
            self.assertRaises(concurrent.futures.TimeoutError, next, results)
            may_follow.set()
        idle, writer = array.elements()
        self.assertEqual((idle.fields.files, writer.get("model")[0].read_text()), ("removed", "kept"))


class Following(ExecutorTest):
    def test_one_poll_follows_all_futures_and_each_cancels_its_job(self):
        relay = Relay(self)
        executor = self.executor(relay.client, hold=True)
        futures = [executor.submit(signal.pause) for _ in range(5)]
        self.assertEqual([thread.name for thread in threading.enumerate()].count("bes-follower"), 1)
        futures[0].job.release()
        until(futures[0].running, "the job to start")
        reads = [request for request in relay.requests if request.startswith("GET")]
        self.assertTrue(all("changedAfter=" in request and "wait=50" in request for request in reads), reads)

        self.assertTrue(futures[0].cancel())
        self.assertEqual(concurrent.futures.wait(futures, 0).done, {futures[0]})
        executor.shutdown(cancel_futures=True)
        self.assertTrue(all(future.cancelled() for future in futures))
        self.assertEqual([job.state for job in self.own_jobs()], ["Cancelled"] * 5)

    def test_futures_outlast_a_restart(self):
        script, gate = self.gated()
        future = self.executor().submit(os.system, script)
        until(future.running, "the job to start")
        self.service.stop()
        gate.touch()
        self.service.start()
        self.assertEqual(future.result(60), 0)

    def test_futures_outlast_a_fault_for_the_retry_seconds(self):
        faults = ["changedAfter", "latestOf", "bes-python-outcome"]

        def fail_once_each(request, answer):
            if not (due := [fault for fault in faults if fault in request.path]):
                return answer
            faults.remove(due[0])
            request.status = 500
            return b'{"error": "it broke", "code": "internal"}'

        with self.executor(Relay(self, fail_once_each).client) as executor:
            self.assertEqual(list(executor.map(abs, [-1], timeout=60)), [1])
        self.assertEqual(faults, [])
        faults.append("changedAfter")
        impatient = self.connect(config=self.service.folder / "python.toml", retry_seconds=0)
        self.assertEqual(self.executor(impatient, hold=True).submit(abs, 1).exception(60).status, 500)

    def test_a_revoked_token_fails_the_futures(self):
        future = self.executor(self.client_with(token=self.token("--name", "brief")), hold=True).submit(abs, 1)
        self.service.bes("token", "revoke", "brief")
        self.client.job(future.job.id).cancel()
        self.assertEqual(future.exception(60).code, "unauthenticated")

    def test_ctrl_c_cancels_the_jobs(self):
        program = """if True:
            import bes, signal
            signal.signal(signal.SIGINT, signal.default_int_handler)
            with bes.Executor(hold=True) as executor:
                future = executor.submit(abs, 1)
                print("submitted", flush=True)
                future.result()
        """
        variables = {**os.environ, "PYTHONPATH": str(REPOSITORY / "python"), "BES_CONFIG": str(self.settings_file)}
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        process = self.background(sys.executable, "-B", "-c", program, env=variables, **pipes)
        self.assertEqual(process.stdout.readline(), "submitted\n")
        process.send_signal(signal.SIGINT)
        self.assertEqual(process.wait(60), -signal.SIGINT)
        self.assertEqual([job.state for job in self.own_jobs()], ["Cancelled"])
