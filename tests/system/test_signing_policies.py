"""The .namespaces and .signing_policy files of a site's authorities."""
from support.pki import Holder
from support.service import ME, ServiceTest

ANN, BOB = "CN=Ann,DC=lab", "CN=Bob,DC=far"


def namespaces(issuer, pattern):
    return f'#NAMESPACES-VERSION: 1.0\nTO Issuer "{issuer}" \\\n  PERMIT Subject "{pattern}"\n'


def signing_policy(issuer, *patterns):
    listed = " ".join(f'"{pattern}"' for pattern in patterns)
    return f"access_id_CA X509 '{issuer}'\npos_rights globus CA:sign\ncond_subjects globus '{listed}'\n"


class Policies(ServiceTest):
    def setUp(self):
        self.folder = self.prepare('tls.ca_folder = "authorities"\naccounts.map_file = "map"').folder
        (self.folder / "map").write_text(f"{ANN} {ME}\n{BOB} {ME}\n")
        self.lab, self.far = Holder(self.folder, "CN=Lab CA"), Holder(self.folder, "CN=Far CA")
        self.files = {}
        self.install(self.lab, ".namespaces", namespaces("/CN=Lab CA", "/DC=lab/.*"))
        self.install(self.far, ".signing_policy", signing_policy("/CN=Far CA", "/DC=far/*"))
        self.service.start()

    def install(self, authority, suffix, policy):
        self.files[authority] = authority.install(self.folder / "authorities").with_suffix(suffix)
        self.files[authority].write_text(policy)

    def admitted(self, *holders):
        return [self.service.client(holder.file).api("GET", "whoami")[0] == 200 for holder in holders]

    def test_each_authority_vouches_only_for_its_own_subjects(self):
        ann, bob, false_ann = self.lab.issue(ANN), self.far.issue(BOB), self.far.issue(ANN)
        self.assertEqual(self.admitted(ann, ann.proxy(), bob), [True] * 3)
        self.assertEqual(self.admitted(false_ann, false_ann.proxy(), self.lab.issue(BOB)), [False] * 3)
        self.assertIn("signing policies read: 2", self.service.besd("check", check=False).stdout)
        report = self.service.besd("check", "--cert", false_ann.file, check=False).stdout
        self.assertIn(f"{self.files[self.far].name} does not let /CN=Far CA sign", report)

    def test_a_reload_cuts_off_a_kept_connection_and_its_tokens(self):
        bob = self.service.client(self.far.issue(BOB).file)
        bearer = self.service.client(token=bob.api("POST", "tokens")[1]["token"])
        self.assertEqual(bearer.api("GET", "whoami")[0], 200)
        # Where there are two files, both must agree.
        self.install(self.far, ".namespaces", 'TO Issuer SELF DENY Subject ".*/CN=Bob"\nTO Issuer SELF PERMIT Subject ".*"')
        self.service.reload()
        self.assertEqual([client.api("GET", "whoami")[0] for client in (bob, bearer)], [401, 401])

    def test_a_subordinate_is_no_way_out(self):
        inside, outside = self.far.subordinate("CN=Sub CA,DC=far"), self.far.subordinate("CN=Lab CA")
        holders = [inside.issue(BOB), inside.issue(ANN), outside.issue(ANN), outside.issue(BOB)]
        self.assertEqual(self.admitted(*holders), [True, False, False, False])

    def test_a_subordinate_has_its_own_file_or_a_block_in_its_parents(self):
        by_file, by_block = self.far.subordinate("CN=First CA"), self.far.subordinate("CN=Second CA")
        blocks = signing_policy("/CN=Far CA", "/CN=First CA", "/CN=Second CA") + signing_policy("/CN=Second CA", "/DC=far/*")
        self.install(self.far, ".signing_policy", blocks)
        self.install(by_file, ".namespaces", namespaces("/CN=First CA", "/DC=lab/.*"))
        self.service.reload()
        holders = [issuer.issue(name) for issuer in (by_file, by_block, self.far) for name in (ANN, BOB)]
        self.assertEqual(self.admitted(*holders), [True, False, False, True, False, False])

    def test_a_file_that_cannot_be_understood_shuts_out_only_its_authority(self):
        ann, bob, file = self.lab.issue(ANN), self.far.issue(BOB), self.files[self.lab]
        for spoil, problem, take_up in (
            (lambda: file.write_text(namespaces("/CN=Lab CA", ".*") + "DENNY"), "line 4: expected", self.service.reload),
            (lambda: file.write_text(""), "it has no rule", self.service.restart),
            (lambda: file.write_text(namespaces("/CN=Lap CA", ".*")), "no rule has this authority", self.service.reload),
            (lambda: file.unlink() or file.symlink_to("gone"), "cannot", self.service.reload),
        ):
            spoil()
            take_up()
            self.assertEqual(self.admitted(ann, bob), [False, True], problem)
            self.assertIn(f"{file}: {problem}", self.service.log())
            self.assertIn(f"PROBLEM  {file}: {problem}", self.service.besd("check", check=False).stdout)

    def test_a_file_beside_the_target_of_the_hashed_link_counts(self):
        hashed = self.files[self.far].with_suffix(".0")
        hashed.symlink_to(hashed.rename(hashed.with_name("far.pem")))
        self.files[self.far].rename(hashed.with_name("far.signing_policy"))
        self.service.reload()
        self.assertEqual(self.admitted(self.far.issue(BOB), self.far.issue(ANN)), [True, False])

    def test_check_names_an_authority_that_has_no_limits(self):
        self.assertNotIn("can vouch for any", self.service.besd("check", check=False).stdout)
        self.files[self.far].unlink()
        self.service.reload()
        self.assertEqual(self.admitted(self.far.issue(ANN)), [True])
        self.assertIn("WARNING  the authority /CN=Far CA can vouch for any", self.service.besd("check", check=False).stdout)
