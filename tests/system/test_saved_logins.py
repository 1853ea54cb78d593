"""Logins outlast an upgrade and a restore, and no revoked login comes back."""
import json
import os
import shutil
import sqlite3
import time
from contextlib import closing

from contract.test_restore import RestoreTest
from support.soap import ROOT, until

PLAIN_FILES = ROOT / "tests/fixtures/logins-1.1"
BROUGHT = "has brought logins or revocations"


class LoginsTest(RestoreTest):
    def logs_in(self, **login):
        return self.service.client(**login).api("GET", "whoami")[0] == 200

    def token(self, name):
        return self.service.bes("token", "create", "--name", name).stdout.strip()

    def plain_files(self):
        """The present logins, as version 1.1 would have written them."""
        def lines(columns, table):
            rows = self.service.query(f"SELECT {columns} FROM {table} WHERE NOT revoked", file="logins.db")
            return "".join("\t".join(map(str, row)) + "\n" for row in rows)

        token = "hash, id, owner_kind, owner, name, created, expires, iif(is_read_only, 'read', 'all'), evidence"
        return {
            "users": lines("name, hash, iif(is_administrator, 'administrator', 'user'), account", "user"),
            "certificates": lines("serial, role, subject", "certificate"),
            "tokens": lines(token, "token"),
        }

    def back_up_as_1_1(self, file):
        self.service.besd("backup", file)
        with closing(sqlite3.connect(file)) as backup, backup:
            backup.execute("DELETE FROM backup_file WHERE name = 'logins.db'")
            backup.executemany("INSERT INTO backup_file VALUES (?, CAST(? AS BLOB))", self.plain_files().items())
        # A restore takes plain files to be a second older than their backup.
        later = time.time() + 1
        until(lambda: time.time() > later, "the next second")

    def remove_login_database(self):
        for file in self.after_stop("logins.db*"):
            file.unlink()


class Upgrade(LoginsTest):
    def test_the_files_of_version_1_1_open_whole(self):
        self.remove_login_database()
        secrets = json.loads((PLAIN_FILES / "secrets.json").read_text())
        in_a_day = str(int(time.time() + 86400) * 1000)
        names = ("users", "certificates", "certificate-dates", "tokens", "sessions")
        for name in names:
            rows = [line.split("\t") for line in (PLAIN_FILES / name).read_text().splitlines()]
            if name in ("tokens", "sessions"):
                rows = [[*row[:6], in_a_day, *row[7:]] for row in rows]
            if name == "certificate-dates":
                rows = dates = [(serial, "2100-01-01T00:00:00Z") for serial, _ in rows]
            (self.service.state / name).write_text("".join("\t".join(row) + "\n" for row in rows))

        for _ in range(2):
            self.service.start()
            ann = self.service.client(login=("ann", secrets["password"]))
            self.assertEqual(ann.get("/api/v1/whoami")["role"], "user")
            chief = self.service.client(login=("chief", secrets["password"]))
            self.assertEqual(chief.get("/api/v1/whoami")["role"], "administrator")
            tokens = {token["name"]: token["readOnly"] for token in ann.get("/api/v1/tokens")["tokens"]}
            self.assertEqual(tokens, {"full": False, "reader": True})
            self.assertEqual(self.service.client(token=secrets["full"]).api("POST", "activities", {"command": ["true"]})[0], 201)
            reader = self.service.client(token=secrets["reader"])
            self.assertEqual(reader.api("POST", "activities", {"command": ["true"]})[0], 403)
            page = {"Host": secrets["host"], "Cookie": secrets["cookie"], "Besd-Page-Key": secrets["key"]}
            self.assertEqual(self.service.client().api("GET", "whoami", None, page)[0], 200)
            listed = json.loads(self.service.besd("cert", "list", "--json").stdout)["certificates"]
            self.assertLessEqual(set(dates), {(one["serial"], one["expires"]) for one in listed})
            self.service.stop()
        self.assertEqual(sorted(os.listdir(self.service.state / "logins-1.1")), sorted(names))
        self.assertFalse((self.service.state / "users").exists())

    def test_certificates_keep_working_and_a_command_may_come_before_the_service(self):
        kept, revoked = self.service.issue("kept"), self.service.issue("revoked")
        self.service.besd("cert", "revoke", "revoked")
        files = self.plain_files()
        self.remove_login_database()
        for name, content in files.items():
            (self.service.state / name).write_text(content)
        self.service.besd("user", "add", "new", input="a secret\n")
        self.service.start()
        self.assertEqual([self.logs_in(cert=cert, key=key) for cert, key in (kept, revoked)], [True, False])
        self.assertTrue(self.logs_in(login=("new", "a secret")))
        self.assertTrue(self.logs_in(login=("admin", self.service.settings["password"])))

    def test_a_damaged_file_stops_the_service_and_names_the_cure(self):
        self.service.besd("backup", self.backup)
        self.remove_login_database()
        for junk in (b"", b"junk" * 2000):
            (self.service.state / "logins.db").write_bytes(junk)
            self.assertIn("restore a backup", self.service.besd("--listen", "127.0.0.1:0", check=False).stderr)

    def test_a_stray_plain_file_can_be_undone(self):
        self.service.user("ann")
        self.service.stop()
        (self.service.state / "users").touch()
        self.assertIn("to undo that", self.service.besd("user", "list").stderr)
        (copy,) = self.service.state.glob("logins-1.1/logins.db.before-*")
        copy.rename(self.service.state / "logins.db")
        self.service.start()
        self.assertTrue(self.logs_in(login=("ann", "secret of ann")))

    def test_each_plain_file_is_as_old_as_its_own_last_change(self):
        self.service.user("bob")
        files = self.plain_files()
        self.service.besd("user", "remove", "bob")
        self.back_up_as_1_1(self.backup)
        self.remove_login_database()
        for name, content in files.items():
            (self.service.state / name).write_text(content)
        os.utime(self.service.state / "users", (time.time() - 3600,) * 2)
        self.service.start()
        self.assertTrue(self.logs_in(login=("bob", "secret of bob")))
        self.restore()
        self.assertFalse(self.logs_in(login=("bob", "secret of bob")))


class Restore(LoginsTest):
    def test_revocations_and_new_logins_outlast_a_restore(self):
        for name in ("removed", "changed"):
            self.service.user(name)
        cert, key = self.service.issue("revoked")
        token = self.service.bes("token", "create", "--name", "leaked").stdout.strip()
        self.service.besd("backup", self.backup)
        self.service.besd("user", "remove", "removed")
        self.service.besd("user", "add", "changed", input="another secret\n")
        self.service.besd("cert", "revoke", "revoked")
        self.service.bes("token", "revoke", "leaked")
        self.service.user("added")

        self.restore_over_a_damaged_store()
        self.assertTrue(self.logs_in(login=("added", "secret of added")))
        self.assertTrue(self.logs_in(login=("changed", "another secret")))
        self.assertFalse(self.logs_in(cert=cert, key=key))
        self.assertFalse(self.logs_in(token=token))
        for name in ("removed", "changed"):
            self.assertFalse(self.logs_in(login=(name, f"secret of {name}")))

    def check_revocations_of_two_histories(self, back_up):
        tokens = {name: self.token(name) for name in ("there", "here", "kept")}
        certificates = {name: self.service.issue(name) for name in tokens}
        for name in tokens:
            self.service.user(name)

        def revoke(name):
            self.service.bes("token", "revoke", name)
            self.service.besd("user", "remove", name)
            self.service.besd("cert", "revoke", name)

        back_up(self.folder / "older")
        revoke("there")
        back_up(self.backup)
        self.service.stop()
        shutil.rmtree(self.service.state)
        self.service.besd("restore", self.folder / "older")
        self.service.start()
        revoke("here")
        new = self.token("new")
        self.assertIn(BROUGHT, self.restore())
        for _ in range(2):
            for name, (cert, key) in certificates.items():
                ways = ({"token": tokens[name]}, {"login": (name, f"secret of {name}")}, {"cert": cert, "key": key})
                self.assertEqual([self.logs_in(**way) for way in ways], [name == "kept"] * 3, name)
            self.assertTrue(self.logs_in(token=new))
            self.assertNotIn(BROUGHT, self.restore())

    def test_a_revocation_of_either_history_stands(self):
        self.check_revocations_of_two_histories(lambda file: self.service.besd("backup", file))

    def test_a_revocation_of_either_history_stands_with_backups_of_version_1_1(self):
        self.check_revocations_of_two_histories(self.back_up_as_1_1)

    def test_new_logins_outlast_the_restore_of_a_backup_of_version_1_1(self):
        self.back_up_as_1_1(self.backup)
        self.service.user("added")
        self.restore()
        self.assertTrue(self.logs_in(login=("added", "secret of added")))

    def test_a_later_backup_brings_its_logins_with_a_warning(self):
        self.token("first")
        self.service.besd("backup", self.folder / "older")
        second = self.token("second")
        self.service.besd("backup", self.backup)
        self.service.stop()
        shutil.rmtree(self.service.state)
        self.service.besd("restore", self.folder / "older")
        self.assertIn(BROUGHT, self.service.besd("restore", self.backup).stderr)
        self.service.start()
        self.assertTrue(self.logs_in(token=second))

    def test_logins_that_are_damaged_are_replaced(self):
        self.service.user("ann")
        cert, key = self.service.issue("revoked")
        self.service.besd("cert", "revoke", "revoked")
        self.service.besd("backup", self.backup)
        self.remove_login_database()
        (self.service.state / "logins.db").write_bytes(b"junk" * 2000)
        self.assertIn(BROUGHT, self.service.besd("restore", self.backup).stderr)
        self.service.start()
        self.assertTrue(self.logs_in(login=("ann", "secret of ann")))
        self.assertFalse(self.logs_in(cert=cert, key=key))

    def test_damaged_logins_are_neither_backed_up_nor_restored(self):
        self.service.besd("backup", self.backup)
        [(page,)] = self.service.query("SELECT rootpage FROM sqlite_schema WHERE name = 'token'", file="logins.db")
        self.service.stop()
        logins = self.service.state / "logins.db"
        whole = logins.read_bytes()
        damaged = whole[: (page - 1) * 4096] + b"junk" * 1024 + whole[page * 4096 :]
        logins.write_bytes(damaged)
        self.assertIn("no backup was made", self.service.besd("backup", self.folder / "second", check=False).stderr)
        self.assertIn("logins.db is damaged", self.service.besd("check", check=False).stdout)
        logins.write_bytes(whole)
        with closing(sqlite3.connect(self.backup)) as backup, backup:
            saved = damaged[:18] + b"\1\1" + damaged[20:]
            backup.execute("UPDATE backup_file SET content = ? WHERE name = 'logins.db'", (saved,))
        self.assertIn("nothing was changed", self.service.besd("restore", self.backup, check=False).stderr)
        self.service.start()
