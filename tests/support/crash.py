"""Kills besd at random moments while clients submit with keys and retry."""
import collections
import http.client
import itertools
import random
import threading
import time

from .soap import Fault, shell, tag, until


def crash_and_count(service, kills, seed, jobs_per_kill=3):
    """Asserts that each acknowledged job ran once and ended with its own code. Gives the number of jobs."""
    chance = random.Random(seed)
    marks = service.folder / "marks"
    marks.touch()
    marks.chmod(0o666)
    service.user("crash", "--account", "user1")
    numbers, acknowledged, failures = itertools.count(), {}, []
    allowance, finished = threading.Semaphore(0), threading.Event()

    def submit_until_answered(client, number):
        definition = shell(f"echo {number} >>{marks}; sleep 0.0{number % 5}; exit {number % 7}")
        try:
            acknowledged[number] = client.submit(definition, tag("besd:SubmitKey", number))
        except (OSError, http.client.HTTPException):
            return False
        return True

    def keep_submitting():
        client = service.client(login=("crash", "secret of crash"))
        while allowance.acquire() and not finished.is_set():
            number = next(numbers)
            try:
                until(lambda: submit_until_answered(client, number), "a submit")
            except (Fault, AssertionError) as error:
                failures.append(error)

    threads = [threading.Thread(target=keep_submitting, daemon=True) for _ in range(3)]
    for thread in threads:
        thread.start()
    for _ in range(kills):
        allowance.release(jobs_per_kill)
        time.sleep(chance.uniform(0, 0.15))  # The moment of the crash, not a wait for anything.
        if service.launcher and chance.random() < 0.3:
            service.kill_launcher()
            service.start_launcher()
        service.restart()
    finished.set()
    allowance.release(len(threads))
    for thread in threads:
        thread.join()

    assert not failures, failures
    until(lambda: not service.admin.ids(tag("af:State", "Pending") + tag("af:State", "Running")), "the jobs", 600)
    for number, id in acknowledged.items():
        assert service.admin.status(id)[1] == str(number % 7), (number, service.admin.summary(id), service.log())
    assert collections.Counter(marks.read_text().split()) == {str(number): 1 for number in acknowledged}
    assert service.admin.ids(tag("af:Owner", "crash")) == sorted(acknowledged.values())
    return len(acknowledged)
