"""Following a job's output, in JSON, in SOAP and with bes. This runs on both back ends."""
import base64
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from support.soap import references, tag, text, until
from support.work import WorkTest


class Following(WorkTest):
    def follow(self, id, stdout=0, stderr=0, wait=30):
        answer = self.admin.get(f"/api/v1/activities/{id}/output?stdout={stdout}&stderr={stderr}&wait={wait}")
        return base64.b64decode(answer["stdout"]), base64.b64decode(answer["stderr"]), answer["ended"]

    def follower(self, id):
        bes = (self.service.bin / "bes", "--config", self.service.state / "client.toml")
        return self.background(*bes, "logs", "--follow", id, stdout=subprocess.PIPE, stderr=subprocess.PIPE)

    def test_a_request_waits_for_the_start_for_each_stream_and_for_the_end(self):
        (first, first_gate), (second, second_gate) = self.gated("printf err >&2"), self.gated()
        id = self.submit("--hold", "--", "sh", "-c", f"printf 'o\\377t'; {first}; {second}")
        self.assertEqual(self.follow(id, wait=0), (b"", b"", False))
        with ThreadPoolExecutor() as pool:
            for offsets, cause, expected in (
                ((0, 0), lambda: self.bes("release", id), (b"o\xfft", b"", False)),
                ((3, 0), first_gate.touch, (b"", b"err", False)),
                ((1, 2), lambda: None, (b"\xfft", b"r", False)),
                ((3, 3), second_gate.touch, (b"", b"", True)),
            ):
                answer = pool.submit(self.follow, id, *offsets)
                cause()
                self.assertEqual(answer.result(), expected)

    def test_in_soap(self):
        id = self.submit("--", "sh", "-c", "printf output; " + self.gated()[0])
        request = references(id, prefix="besd") + tag("besd:StdoutOffset", 3) + tag("besd:Wait", 30)
        reply = self.admin.call("besd:FollowActivityOutput", request)
        self.assertEqual((base64.b64decode(text(reply, "besd:Stdout")), text(reply, "besd:Ended")), (b"put", "false"))

    def test_bad_requests_are_named(self):
        array = self.submit("--hold", "--array", "1-2", "--", "true")
        for path, status, words in (
            (f"{array}/output", 409, "is an array"),
            (f"{array + 1}/output?stdout=-1", 400, "whole number"),
            (f"{array + 1}/output?offset=1", 400, "offset"),
            ("999999/output", 404, "999999"),
        ):
            answer = self.admin.api("GET", "activities/" + path)
            self.assertEqual((answer[0], words in answer[1]["error"]), (status, True), answer)

    def test_following_a_silent_job_starts_no_process(self):
        id = self.submit("--", "sh", "-c", "echo begun; exec sleep 600")
        self.assertEqual(self.follow(id)[0], b"begun\n")
        self.follow(id, 6, wait=2)

        def logs_held():
            links = []
            for file in Path(f"/proc/{self.service.process.pid}/fd").iterdir():
                with suppress(FileNotFoundError):  # It has been closed meanwhile.
                    links.append(str(file.readlink()))
            return sum(f"/{id}-" in link for link in links)

        # A runner could not open the logs again under these names.
        (folder,) = self.service.state.glob(f"jobs/{id}-*")
        hidden = folder.rename(folder.with_name("hidden"))
        self.assertEqual(self.follow(id, 6, wait=2), (b"", b"", False))
        self.assertEqual(self.follow(id, 2)[0], b"gun\n")
        hidden.rename(folder)
        self.assertGreater(logs_held(), 0)
        until(lambda: logs_held() == 0, "the logs to be closed")

    def test_bes_shows_every_byte_once_and_in_order(self):
        script, gate = self.gated("seq 500001 600000; echo last >&2")
        id = self.submit("--", "sh", "-c", "seq 500000; " + script)
        follower = self.follower(id)
        expected = "".join(f"{number}\n" for number in range(1, 600001)).encode()
        shown = follower.stdout.read(expected.index(b"500001"))
        gate.touch()
        self.assertEqual((shown + follower.stdout.read(), follower.stderr.read(), follower.wait()), (expected, b"last\n", 0))
