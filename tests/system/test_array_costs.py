"""An array costs its description once, and all that an owner stores counts towards a limit."""
import sqlite3
from contextlib import closing

from support.service import ServiceTest
from support.soap import job, tag

HELD = tag("besd:Held", "true")


def array(size, projects=(), name="", rest=""):
    definition = job("true", name=name, rest=tag("besd:Array", f"1-{size}") + HELD + rest)
    return definition.replace(tag("jsdl:JobProject"), "".join(tag("jsdl:JobProject", project) for project in projects))


class Costs(ServiceTest):
    def bytes_in_store(self):
        with closing(sqlite3.connect(self.service.state / "besd.db")) as store:
            return store.execute("SELECT page_count * page_size FROM pragma_page_count, pragma_page_size").fetchone()[0]

    def test_projects_are_stored_once_and_still_find_each_element(self):
        self.serve()
        projects = ["first", *(str(number).ljust(1000, "p") for number in range(30))]
        before = self.bytes_in_store()
        id = self.admin.submit(array(300, projects + projects))
        self.assertLess(self.bytes_in_store() - before, 1 << 20)
        other = self.admin.submit(array(2, ["first"]))
        for terms in ("", tag("af:State", "Pending"), tag("af:ActivityIdRange", tag("af:End", other + 2))):
            self.assertEqual(self.admin.ids(tag("besd:JobProject", projects[7]) + terms), list(range(id, id + 301)))
        last_page = tag("besd:JobProject", projects[7]) + "<besd:NewestFirst/>" + tag("besd:Limit", 2)
        self.assertEqual(self.admin.ids(last_page + tag("besd:After", id + 2)), [id + 1, id])

    def test_what_each_element_would_repeat_is_bounded(self):
        self.serve()
        self.admin.submit(array(10, name="n" * 1000))
        self.assertFault("InvalidRequestMessage", "shorten", self.admin.submit, array(1000, name="n" * 1000))
        self.assertFault("InvalidRequestMessage", "100 projects", self.admin.submit, array(2, range(101)))

    def test_an_activity_that_is_named_many_times_counts_once(self):
        self.serve()
        first = self.admin.submit(job("true", rest=HELD))
        before = self.bytes_in_store()
        repeats = (tag("besd:DependsOn", first) + tag("besd:InputFrom", "f", activity=first)) * 5000
        self.admin.submit(array(2, rest=repeats))
        self.assertLess(self.bytes_in_store() - before, len(repeats) * 1.2)

    def test_elements_count_towards_the_limit_on_unfinished_jobs(self):
        self.serve("limits.description_bytes_per_owner = 100000")
        self.assertFault("InvalidRequestMessage", "description_bytes_per_owner", self.admin.submit, array(1000))
        for _ in range(2):
            self.admin.submit(array(100))
        self.assertFault("NotAcceptingNewActivities", "description_bytes_per_owner", self.admin.submit, array(100))

    def test_ended_jobs_count_too_and_only_against_their_owner(self):
        self.serve("limits.stored_bytes_per_owner = 100000")
        self.admin.terminate(self.admin.submit(array(100)))
        self.service.restart()
        self.admin.connection.close()
        self.assertFault("NotAcceptingNewActivities", "stored_bytes_per_owner", self.admin.submit, array(100))
        self.service.user("bob").submit(array(100))
