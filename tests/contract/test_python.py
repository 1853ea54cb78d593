"""The Python package's client, against the real service. BESD_PYTHON may name another Python for the manual's examples."""
import json
import os
import re
import shutil
import subprocess
import sys
import tomllib
import unittest
import zipfile
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta
from pathlib import Path, PureWindowsPath
from unittest import mock

from support.proxy import ForwardProxy, Proxy, free_port
from support.python_package import REPOSITORY, PythonTest, Relay, bes
from support.service import ME, ServiceTest, as_account, run
from support.soap import until

from bes.connection import discovery, pool


class Jobs(PythonTest):
    def test_a_job_from_its_submit_to_its_usage(self):
        script = self.file("job.sh", "#!/bin/sh\necho $1 $A; printf '\\377' >&2; exit 3\n")
        job = self.client.submit(script=script, arguments=["é"], env={"A": "b"}, cpus_per_task=1, time=timedelta(minutes=2))
        self.assertIs(job.wait(), job)
        self.assertEqual((job.state, job.exit_code, job.reason, job.name), ("Failed", 3, "exit-code", "job.sh"))
        self.assertIn("é b\n", job.stdout())
        self.assertIn(b"\xff", job.stdout(binary=True) + job.stderr(binary=True))
        self.assertEqual(job.usage().requested_seconds, 120)
        self.assertEqual(self.client.job(job.id), job)
        self.client.close()
        job.cancel()
        self.assertEqual(job.state, "Failed")

    def test_a_path_is_read_for_stdin_and_has_slashes_on_the_cluster(self):
        job = self.finished(command=[PureWindowsPath("/bin/cat")], stdin=self.file("words", "pear\n"))
        self.assertEqual(job.stdout(), "pear\n")

    def test_a_wait_is_a_long_poll_that_can_time_out(self):
        relay = Relay(self)
        job = relay.client.submit(command=["true"], hold=True)
        self.assertRaisesRegex(TimeoutError, "still Pending", job.wait, 1.5)
        self.assertEqual([request.partition("?")[2] for request in relay.requests[1:]], ["wait=0", "wait=1", "wait=0"])
        job.cancel()
        self.assertEqual(job.wait(0).state, "Cancelled")

    def test_mistakes_are_errors_and_make_no_job(self):
        self.file("latin.csv", b"A\n\xe9\n")
        mistakes = [
            ("cpu", {"cpu": 2}),
            ("twice", {"cpusPerTask": 1, "cpus_per_task": 1}),
            ("wrap=", {"command": "echo a"}),
            ("matches none", {"inputs": ["absent*"]}),
            ("neither is given", {"skip": ["*.log"]}),
            ("inputs=", {"in_": ["a"]}),
            ("save it as UTF-8", {"each": "latin.csv"}),
            ("cannot hold", {"name": object()}),
            (r"script=Path\('latin.csv'\)", {"script": "latin.csv"}),
            ("one line", {"key": "a\nb"}),
        ]
        for words, fields in mistakes:
            self.assertRaisesRegex(bes.Error, words, self.client.submit, **{"command": ["true"], **fields})
        self.assertRaisesRegex(bes.ServiceError, "colour", self.client.jobs, colour="red")
        self.assertRaisesRegex(bes.ServiceError, "colour", self.client.nodes, colour="red")
        self.assertRaisesRegex(bes.InputError, "empty list", self.client.jobs, ids=[])
        with self.assertRaises(bes.ServiceError) as caught:
            self.client.job(999999)
        self.assertEqual((caught.exception.status, caught.exception.code), (404, "not-found"))
        self.assertEqual(self.client.jobs(owner=""), [])

    def test_a_lost_answer_makes_no_second_job_and_spoils_no_upload(self):
        seen = set()

        def lose_each_first(request, answer):
            is_first = request.path not in seen
            seen.add(request.path)
            return None if is_first and request.command != "GET" else answer

        self.file("small", "x")
        self.file("large", os.urandom(2 << 20))
        job = self.finished(Relay(self, lose_each_first).client, wrap="cat small large | wc -c", inputs=["small", "large"])
        self.assertEqual(int(job.stdout()), (2 << 20) + 1)
        self.assertEqual([one.id for one in self.client.jobs(owner="")], [job.id])

    def test_a_submit_that_gives_up_names_its_key(self):
        Relay(self, lambda request, answer: None)
        impatient = self.connect(config=self.service.folder / "python.toml", retry_seconds=0)
        with self.assertRaises(bes.Unreachable) as caught:
            impatient.submit(command=["true"])
        (key,) = re.findall('key="(.*)"', str(caught.exception))
        job = self.client.submit(command=["true"], key=key)
        self.assertEqual(self.client.jobs(owner=""), [job])

    def test_calls_outlast_a_restart_and_an_outage_is_an_error(self):
        script, gate = self.gated("echo done")
        job = self.client.submit(wrap=script)
        until(lambda: job.state == "Running")
        with ThreadPoolExecutor() as threads, self.assertLogs("bes") as logs:
            ending = threads.submit(job.wait, 60)
            self.service.stop()
            impatient = self.connect(config=self.settings_file, retry_seconds=0)
            self.assertRaisesRegex(bes.Unreachable, "no answer from https://", impatient.jobs)
            self.assertRaisesRegex(TimeoutError, "unknown", job.wait, 0.1)
            listing = threads.submit(self.client.jobs, owner="")
            until(lambda: len(logs.output) >= 2, "both calls to be tried again")
            self.service.start()
            gate.touch()
            self.assertEqual((listing.result(), ending.result().stdout()), ([job], "done\n"))

    def test_an_array_is_mended_by_a_rerun(self):
        self.file("rows.csv", "WORD\r\neins\r\nzwölf\r\n".encode("utf-16"))
        mended = self.service.folder / "mended"
        array = self.client.submit(wrap=f"[ $WORD = eins -o -e {mended} ] && echo $WORD | tee out", each=Path("rows.csv"))
        self.assertEqual([(one.array_index, one.state) for one in array.wait().elements()], [(1, "Finished"), (2, "Failed")])
        mended.touch()
        self.assertEqual(len(array.rerun(failed=True).elements()), 1)
        self.assertEqual((array.wait(60).state, array.stdout()), ("Finished", "eins\nzwölf\n"))
        array.get("out")
        self.assertEqual([Path(index, "out").read_text() for index in "12"], ["eins\n", "zwölf\n"])


class Listings(PythonTest):
    settings = "limits.listed_entries = 20\n"

    def test_listings_take_the_filter_and_page(self):
        array = self.client.submit(command=["true"], array=range(1, 46), hold=True, name="many")
        ids = [job.id for job in self.client.jobs(array=array)]
        self.assertEqual(len(set(ids)), 45)
        self.assertEqual([job.id for job in self.client.jobs(array=array, newest_first=True, limit=30)], ids[::-1][:30])
        self.assertEqual([job.id for job in self.client.jobs(ids=range(ids[0], ids[3]), state=["Pending", "Failed"])], ids[:3])
        self.assertEqual(self.client.jobs(owner="", namePattern="m*", foldArrays=True), [array])
        self.assertEqual(self.client.jobs(start=datetime.now() + timedelta(minutes=5)), [])
        first = self.client.nodes()[0]
        self.assertEqual([node["name"] for node in self.client.nodes(name=first.name)], [first.name])


class Settings(PythonTest):
    def test_profiles_and_each_kind_of_login(self):
        self.service.user("ann")
        endpoint, authority = self.service.settings["endpoint"], Path(self.service.settings["ca"])
        cert, key = self.service.issue("/CN=bob")
        folder = self.home / ".config/bes"
        (folder / "hashed").mkdir(parents=True)
        shutil.copy(authority, folder / "hashed/ca.pem")
        run("openssl", "rehash", folder / "hashed")
        profiles = {
            "password": {"ca": "hashed", "user": "ann", "password": "secret of ann"},
            "certificate": {"ca_pem": authority.read_text(), "cert": cert, "key": key},
            "token": {"ca": "hashed/ca.pem", "token": self.token(), "user": "ann", "password": "wrong"},
            "untrusting": {"token": "unsent"},
        }
        text = 'profile = "password"\n'
        for name, keys in profiles.items():
            text += f'[profiles.{name}]\nendpoint = "{endpoint}"\n'
            text += "".join(f"{key} = {json.dumps(value)}\n" for key, value in keys.items())
        (folder / "client.toml").write_text(text)

        os.environ["BES_TOKEN"] = self.token()
        with self.assertLogs("bes") as logs:
            self.assertEqual(self.connect().whoami().owner, "ann")
        self.assertIn("$BES_TOKEN is ignored", logs.output[0])
        self.assertEqual(self.connect(profile="token").whoami().owner, self.client.whoami().owner)
        os.environ["BES_PROFILE"] = "certificate"
        self.assertIn("bob", self.connect().whoami().owner)
        self.assertRaisesRegex(bes.SettingsError, "cannot set up TLS", self.connect(profile="untrusting").whoami)
        self.assertRaisesRegex(bes.SettingsError, "no profile.*password, certificate", bes.Client, profile="absent")
        (folder / "client.toml").write_text(text + 'tokn = "x"\n')
        self.assertRaisesRegex(bes.SettingsError, "untrusting.tokn is not a setting", bes.Client)

    def test_three_variables_are_enough_and_a_token_goes_only_to_its_maker(self):
        self.file("broken.toml", "not TOML")
        authority = self.service.settings["ca"]
        proxy = Proxy(self)
        os.environ.update(BES_URL=proxy.endpoint.removesuffix("/bes"), BES_TOKEN=self.token() + "\n", BES_CONFIG="broken.toml")
        for os.environ["BES_CA"] in (authority, Path(authority).read_text()):
            self.assertEqual(self.connect().whoami(), self.client.whoami())
        until(lambda: len(proxy.requests()) == 4)
        os.environ["BES_TOKEN"] = "bes_of_another"
        self.assertRaisesRegex(bes.SettingsError, "did not prove", self.connect().whoami)
        until(lambda: len(proxy.requests()) == 5)
        self.assertEqual([words[1] for words in proxy.requests()], ["-", "Bearer", "-", "Bearer", "-"])
        os.environ.update(BES_TOKEN="", BES_CONFIG="")
        with mock.patch.object(discovery, "SHARED_FILE", self.here / "absent.toml"):
            self.assertRaisesRegex(bes.ServiceError, r"\$BES_TOKEN is empty", self.connect().whoami)
        os.environ["BES_CA"] = "absent.crt"
        self.assertRaisesRegex(bes.SettingsError, "BES_CA is neither", bes.Client)

    def test_the_url_overrules_the_settings_and_takes_no_password_elsewhere(self):
        self.service.user("ann")
        file = self.service.client_settings("ann.toml", user="ann", password="secret of ann")
        os.environ.update(BES_CONFIG=str(file), BES_URL=self.service.settings["endpoint"], BES_TOKEN=self.token())
        self.assertEqual(self.connect().whoami(), self.client.whoami())
        self.assertEqual(self.connect(config=file).whoami().owner, "ann")
        del os.environ["BES_TOKEN"]
        os.environ["BES_CA"] = self.service.settings["ca"]
        self.assertEqual(self.connect().whoami().owner, "ann")
        elsewhere = {"BES_URL": f"https://127.0.0.1:{free_port()}", "BES_CONFIG": str(file)}
        options = {"stdin": subprocess.DEVNULL, "start_new_session": True, "check": False}
        self.assertIn("no password for ann", self.python("-c", "import bes; bes.Client()", env=elsewhere, **options).stderr)

    def test_the_servers_name_is_checked(self):
        pem = self.here / "other.pem"
        making = ("-x509", "-newkey", "ed25519", "-nodes", "-subj", "/CN=other", "-addext", "subjectAltName=DNS:other")
        pem.write_text(run("openssl", "req", *making, "-keyout", "-").stdout)
        client = self.client_with(endpoint=Proxy(self, pem=pem).endpoint, ca=pem, token="unsent")
        self.assertRaisesRegex(bes.SettingsError, "cannot set up TLS.*match", client.whoami)

    def test_a_path_prefix_and_a_forward_proxy(self):
        proxy = Proxy(self, locations="location /hpc/ { proxy_pass https://besd/; }", serves_root=False)
        forward = ForwardProxy(self)
        os.environ.update(https_proxy=forward.url, no_proxy=".lab.example, 10.0.0.0/8")
        hosts = ("head.example", "head.lab.example", "10.1.2.3", "localhost", "127.0.0.1")
        self.assertEqual([pool.proxy_for(f"https://{host}:8443") for host in hosts], [forward.url, None, None, None, None])
        # The service is on loopback, for which no proxy is ever chosen.
        with mock.patch.object(pool, "proxy_for", lambda url: forward.url):
            client = self.client_with(endpoint=f"https://127.0.0.1:{proxy.port}/hpc/bes", token=self.token())
        self.assertEqual(client.whoami(), self.client.whoami())
        until(lambda: f"CONNECT 127.0.0.1:{proxy.port}" in forward.log())

    def test_login_sets_up_a_laptop(self):
        self.file("bin/ssh", f'#!/bin/sh\necho "$1" >{self.here}/host; echo "Welcome {{friend}}"; exec sh -c "$2"\n', 0o755)
        laptop = {"PATH": f"{self.here}/bin:/usr/bin:/bin", "BES_CONFIG": ""}
        file = self.home / ".config/bes/client.toml"
        file.parent.mkdir(parents=True)
        file.write_text('# mine\n[ profiles.head ]\nendpoint = "https://old"\n# next\n[profiles.b]\nendpoint = "https://b"\n')

        def login(*arguments, remote=f"{self.service.bin}/bes --config {self.settings_file}"):
            return self.python("-m", "bes", "login", "ann@head", "--remote-bes", remote, *arguments, env=laptop, check=False)

        self.assertIn("Logged in", login("--name", "Ann's $(laptop)", "--read-only").stdout)
        self.assertEqual((Path("host").read_text(), file.stat().st_mode & 0o777), ("ann@head\n", 0o600))
        self.assertEqual(re.findall("#.*", file.read_text()), ["# mine", "# next"])
        self.assertEqual(tomllib.loads(file.read_text())["profiles"]["b"], {"endpoint": "https://b"})
        self.assertEqual(self.connect().whoami().owner, self.client.whoami().owner)
        self.assertIn("Ann's $(laptop)", run(self.service.bin / "bes", "token", "list").stdout)
        self.assertRaisesRegex(bes.ServiceError, "read-only", self.connect().submit, command=["true"])
        failed = login(remote="absent-bes")
        self.assertEqual((failed.returncode, "give --remote-bes" in failed.stderr), (1, True))


@unittest.skipIf(os.geteuid() == 0 and "BESD_CLUSTER" not in os.environ, "root needs another account, from scripts/in-cluster")
class AccountLogins(ServiceTest):
    PROGRAM = """if True:
        import bes, sys
        client = bes.Client()
        print(client.whoami().owner, flush=True)
        sys.stdin.readline()
        print(client.submit(command=["wc", "-c", "large"], inputs=["large"]).wait(60).stdout(), end="")
    """

    def check_login(self, key, socket):
        account = "user1" if os.geteuid() == 0 else None
        folder = self.prepare(f'accounts.{key} = "{socket}"\n', slurm=False, several_accounts=bool(account)).folder
        run("install", "-d", "-o", self.service.account or ME, folder / "run")
        self.service.start()
        shutil.copytree(REPOSITORY / "python/bes", folder / "bes")
        (folder / "large").write_bytes(bytes(3 << 20))
        authority = shutil.copyfile(self.service.settings["ca"], folder / "ca.crt")
        settings = self.service.client_settings("own.toml", ca=authority, **{key: socket})
        variables = {"PATH": os.environ["PATH"], "BES_CONFIG": str(settings), "XDG_CACHE_HOME": str(folder)}
        options = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, **as_account(account)}
        process = self.background(sys.executable, "-B", "-c", self.PROGRAM, cwd=folder, env=variables, **options)
        self.assertEqual(process.stdout.readline(), f"{account or ME}\n")
        # This ends the secret that stands in for further MUNGE credentials.
        self.service.restart()
        print(file=process.stdin, flush=True)
        self.assertEqual(process.stdout.read(), f"{3 << 20} large\n")

    def test_the_login_socket(self):
        self.check_login("login_socket", "run/login")

    @unittest.skipUnless("BESD_CLUSTER" in os.environ, "munged runs only inside scripts/in-cluster")
    def test_munge(self):
        self.check_login("munge_socket", Path(os.environ["BESD_CLUSTER"], "munge/socket"))


class Distribution(PythonTest):
    def test_every_example_of_the_manual_prints_what_it_says(self):
        examples = re.findall("```python\n(.*?)```", (REPOSITORY / "docs/python.md").read_text(), re.DOTALL)
        self.assertGreaterEqual(len(examples), 5)
        program = os.environ.get("BESD_PYTHON", sys.executable)

        def output_of(number):
            script = self.file(f"{number}/example.py", examples[number])
            return self.python(script, program=program, cwd=script.parent).stdout.splitlines()

        with ThreadPoolExecutor(2) as threads:
            outputs = list(threads.map(output_of, range(len(examples))))
        self.assertEqual(outputs, [re.findall("^ *# (.*)", example, re.MULTILINE) for example in examples])

    def test_it_builds_as_a_wheel_and_installs_from_a_git_url(self):
        shutil.copytree(REPOSITORY / "python", "repository/python", ignore=shutil.ignore_patterns("build", "*.egg-info"))
        git = ("git", "-C", "repository", "-c", "user.name=Ann", "-c", "user.email=ann@example.org")
        for words in (["init"], ["add", "."], ["commit", "-m", "Start"]):
            run(*git, *words)
        offline = ("--no-index", "--no-build-isolation", "--no-deps", "--no-cache-dir")
        url = f"git+file://{self.here}/repository#subdirectory=python"
        run(sys.executable, "-m", "pip", "install", *offline, "--target", "site", url)
        program = "import bes; print(bes.__file__, bes.Client().whoami().owner)"
        output = self.python("-c", program, env={"PYTHONPATH": str(self.here / "site")}).stdout
        self.assertEqual(output, f"{self.here}/site/bes/__init__.py {self.client.whoami().owner}\n")

        run(sys.executable, "-m", "pip", "wheel", *offline, "repository/python")
        (wheel,) = self.here.glob("bes-*-py3-none-any.whl")
        with zipfile.ZipFile(wheel) as archive:
            packed = set(archive.namelist())
        sources = {str(path.relative_to(REPOSITORY / "python")) for path in (REPOSITORY / "python/bes").rglob("*.py")}
        self.assertLessEqual({"bes/py.typed", *sources}, packed)
