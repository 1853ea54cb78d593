"""For tests that use bes as a researcher does, from a folder of their own."""
import json

from .service import ServiceTest


class WorkTest(ServiceTest):
    settings = ""

    def setUp(self):
        self.serve(self.settings)
        self.here = self.service.folder / "here"
        self.here.mkdir()

    def file(self, name, content, mode=0o644):
        path = self.here / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        path.chmod(mode)
        return path

    def bes(self, *arguments, **options):
        return self.service.bes(*arguments, cwd=self.here, **options)

    def submit(self, *arguments):
        return int(self.bes("submit", *arguments).stdout)

    def jobs(self, *options):
        """Without those that earlier tests left in Slurm's lists."""
        return json.loads(self.bes("--json", "jobs", "--mine", *options).stdout)["activities"]

    def assertRefused(self, words, *arguments, code=1):
        result = self.bes(*arguments, check=False)
        self.assertEqual(result.returncode, code, result.stderr)
        self.assertIn(words, result.stderr)
