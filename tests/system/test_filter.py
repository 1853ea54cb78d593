"""The filters as a client sends them. The store's own search has a property test among the unit tests."""
import concurrent.futures

from support.service import ME, ServiceTest
from support.soap import NS, find, job, tag, text, until


def basic(activities, nodes, prefix="bp:"):
    return tag("bp:BasicFilter", tag(prefix + "ActivityReferences", activities) + tag(prefix + "ContainedResources", nodes))


def sizes(reply):
    return len(find(reply, "bes:ActivityReference")), len(find(reply, "bes:ContainedResource"))


class Terms(ServiceTest):
    def setUp(self):
        self.serve("limits.listed_entries = 8")
        self.ann, self.bob = self.service.holder("/DC=org/O=Lab, Inc/CN=Ann"), self.service.user("bob")
        self.ann.wait(self.ann.submit(job("true", name="a <b>", project="x")))
        self.bob.wait(self.bob.submit(job("false", name="b", project="x")))
        self.ann.wait(self.ann.submit(job("sleep", "600", name="b", project="y")), "Running")

    def test_activity_terms(self):
        future = tag("af:Start", "2999-01-01T00:00:00")
        past = tag("af:Start", "2001-01-01T00:00:00.5+01:00")
        for terms, expected in {
            "": [1, 2, 3],
            "<af:Owner/>": [1, 3],
            tag("af:Owner", "bob"): [2],
            tag("af:Owner", r" CN=Ann,O=Lab\, Inc,DC=org "): [1, 3],
            tag("af:Owner", 'DC = org, O = "Lab, Inc", CN = Ann'): [1, 3],
            tag("af:Owner", "/CN=bob"): [],
            "<af:UserName/>": [1, 2, 3],
            tag("af:UserName", "x" + ME): [],
            tag("af:State", " failed ") + tag("af:State", "RUNNING"): [2, 3],
            tag("af:State", "Failed") + tag("besd:JobName", "b") + tag("af:State", "Finished"): [2],
            tag("besd:JobProject", "x"): [1, 2],
            tag("af:ActivityIdRange", tag("af:End", 2) + tag("af:Start", 2)): [2],
            tag("af:DateTimeRange", future): [],
            tag("af:DateTimeRange", past, basis="Ended"): [1, 2],
            tag("af:DateTimeRange", future, basis="active"): [3],
        }.items():
            self.assertEqual(self.ann.ids(terms), expected, terms)

    def test_which_lists_come_back(self):
        state, status = tag("af:State", "Running"), "<af:NodeStatus/>"
        self.assertEqual(sizes(self.ann.call("bes:GetFactoryAttributesDocument")[0]), (3, 1))
        self.assertEqual(sizes(self.ann.call("bes:GetFactoryAttributesDocument", basic("false", "1", prefix=""))[0]), (0, 1))
        for terms, beside, expected in [
            (state, "", (1, 0)),
            (status, "", (0, 1)),
            (state + status, "", (1, 1)),
            (state + tag("af:CompactResources", "false"), "", (1, 0)),
            (state, basic("true", "true"), (1, 1)),
            (state + status, basic("false", "false"), (0, 0)),
        ]:
            reply = self.ann.filter(terms, beside)
            self.assertEqual((sizes(reply), text(reply, "bes:TotalNumberOfActivities")), (expected, "3"), terms)

    def test_pages_counts_and_summaries(self):
        first = self.bob.filter(tag("besd:Limit", 2) + "<besd:Summaries/>")
        summary = dict(find(first, ".//besd:Summary")[0].attrib)
        self.assertLessEqual({("owner", "/DC=org/O=Lab, Inc/CN=Ann"), ("name", "a <b>"), ("exitCode", "0")}, summary.items())
        self.assertEqual(find(first, "besd:MatchedActivities"), [])
        last = self.bob.filter(tag("besd:Limit", 2) + tag("besd:After", text(first, "besd:NextCursor")))
        self.assertEqual((find(last, ".//besd:ActivityId/text()"), find(last, "besd:NextCursor")), (["3"], []))
        counted = self.bob.filter(tag("besd:Limit", 0) + tag("besd:JobName", "b"))
        self.assertEqual((sizes(counted), text(counted, "besd:MatchedActivities")), ((0, 0), "2"))

    def test_the_working_groups_namespaces_are_read_as_ours(self):
        filter = tag("AdvancedFilter", tag("State", "Failed"), xmlns="http://schemas.ogf.org/hpcp/2007/11/af")
        reply = self.ann.call("bes:GetFactoryAttributesDocument", filter)[0]
        self.assertEqual(sizes(reply), (1, 0))
        self.assertLessEqual({NS["af"], NS["besd"], NS["bp"] + "/BasicFilter"}, set(find(reply, "bes:BESExtension/text()")))

    def test_a_wrong_term_is_a_fault_that_names_it(self):
        for terms, naming in {
            tag("af:Stat", "Running"): "Stat",
            tag("af:Limit", 1): "Limit",
            '<Odd xmlns="urn:x"/>': "Odd",
        }.items():
            self.assertFault("UnsupportedFeature", naming, self.ann.filter, terms)
        self.assertFault("UnsupportedFeature", "Filtre", self.ann.call, "bes:GetFactoryAttributesDocument", "<af:Filtre/>")
        for terms, naming in {
            tag("af:State", "Asleep"): "Asleep",
            "<af:Owner/>" + tag("af:DateTimeRange", tag("af:Start", "2026-13-45T00:00:00Z")): "DateTimeRange",
            tag("af:DateTimeRange", tag("af:Strat", "2026-01-01T00:00:00Z")): "Strat",
            tag("af:NodeStatus", perProcesor="true"): "perProcesor",
            tag("besd:Limit", -1): "Limit",
            tag("besd:Limit", 1) * 2: "only once",
            tag("besd:After", "x"): "After",
            tag("besd:NodeName", "n[1-"): "NodeName",
            tag("besd:ChangedAfter", 10**9): "ahead",
        }.items():
            self.assertFault("InvalidRequestMessage", naming, self.ann.filter, terms)

    def test_an_answer_past_the_stated_size(self):
        for _ in range(7):
            self.ann.submit(job("true"))
        self.assertFault("InvalidRequestMessage", "besd:Limit", self.ann.filter, "<af:Owner/>")
        reply = self.ann.call("bes:GetFactoryAttributesDocument")[0]
        self.assertEqual((sizes(reply), text(reply, "bes:TotalNumberOfActivities")), ((0, 0), "10"))
        self.assertIn("limits.listed_entries", text(reply, "besd:ListOmitted"))


class Changes(ServiceTest):
    def changed(self, cursor, more="", wait=0):
        reply = self.service.client(self.service.settings["cert"], self.service.settings["key"]).filter(
            tag("besd:ChangedAfter", cursor, wait=wait) + more
        )
        return [int(id) for id in find(reply, ".//besd:ActivityId/text()")], text(reply, "besd:ChangeCursor")

    def held_job(self):
        return self.admin.submit(job("true"), tag("besd:AwaitFile", "never"))

    def test_no_change_is_missed_between_pages_or_across_a_restart(self):
        self.serve()
        ids = [self.held_job() for _ in range(3)]
        page, cursor = self.changed(0, tag("besd:Limit", 2))
        self.assertEqual(page, ids[:2])
        self.admin.terminate(ids[0])
        self.service.restart()
        page, cursor = self.changed(cursor, tag("besd:Limit", 2))
        self.assertEqual(page, ids[2:])
        page, cursor = self.changed(cursor, tag("besd:Limit", 2))
        self.assertEqual(page, ids[:1])
        self.assertEqual(self.changed(cursor), ([], cursor))

    def test_waiting_calls_hold_no_thread(self):
        self.serve()
        id = self.held_job()
        cursor = self.changed(0)[1]
        with concurrent.futures.ThreadPoolExecutor(100) as pool:
            waiting = [pool.submit(self.changed, cursor, wait=60) for _ in range(100)]
            until(lambda: b"besd_connections 102" in self.admin.http("GET", "/metrics")[1], "the callers")
            self.assertEqual(self.admin.ids(""), [id])
            self.assertFalse(any(call.done() for call in waiting))
            self.admin.terminate(id)
            self.assertEqual([call.result()[0] for call in waiting], [[id]] * 100)

    def test_sigterm_answers_the_requests_in_flight(self):
        self.serve()
        with concurrent.futures.ThreadPoolExecutor(1) as pool:
            self.admin.connection.request("GET", "/api/v1/activities?changedAfter=0&wait=60")
            answer = pool.submit(lambda: self.admin.connection.getresponse().read())
            self.assertEqual(self.changed(0, wait=1), ([], "0"))
            self.service.stop()
            self.assertIn(b'"activities":[]', answer.result())
