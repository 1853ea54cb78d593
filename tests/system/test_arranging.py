"""Searching, sorting and folding the list of activities."""
import json

from support.service import ME, ServiceTest
from support.soap import job, tag


class Arranging(ServiceTest):
    def listed(self, query):
        return [one["id"] for one in self.admin.get("/api/v1/activities?" + query)["activities"]]

    def test_a_search_finds_parts_of_names_and_whole_ids(self):
        self.serve()
        self.service.holder("/O=Grid/CN=777/CN=Åsa Müller").submit(job("true", name="Ärger-100%"))
        self.service.user("bob").submit(job("true", name="scan_a"))
        self.admin.submit(job("true", name="scanxa"))
        expected = {"ärger": [1], "MÜLLER": [1], "åsa m": [1], "%": [1], "n_a": [2], "BOB": [2], "3": [3], "grid": [], "*": []}
        for text, ids in expected.items():
            self.assertEqual(self.admin.ids(tag("besd:Search", text) + tag("af:UserName", ME)), ids, text)
        self.assertEqual(self.listed(f"search={ME.upper()}"), [1, 2, 3])
        self.assertEqual(self.listed("search=xa&search=_a"), [2, 3])

    def test_a_search_shows_nobody_what_is_private(self):
        self.serve('access.listing = "own"')
        self.service.user("ann").submit(job("true", name="secret"))
        answer = self.service.user("bob").get("/api/v1/activities?search=secret&search=1&foldArrays&sort=name")
        self.assertEqual((answer["activities"], answer["matchedActivities"]), ([], 0))

    def test_an_array_stands_for_the_elements_that_match(self):
        self.serve()
        script = "[ $BES_ARRAY_INDEX = 3 ] && sleep 600"
        array = int(self.service.bes("submit", "--array", "1-3", "--", "sh", "-c", script).stdout)
        single = self.admin.submit(job("true"))
        for id in (array + 1, array + 2):
            self.admin.wait(id)
        self.assertEqual(self.admin.ids("<besd:FoldArrays/>"), [array, single])
        self.assertEqual(self.listed("foldArrays&state=Failed"), [array])
        self.assertEqual(self.admin.summary(array)["state"], "Running")
        in_bes = json.loads(self.service.bes("--json", "jobs", "--fold", "--sort=-id").stdout)
        self.assertEqual([one["id"] for one in in_bes["activities"]], [single, array])
        self.assertEqual(self.service.bes("jobs", "--fold", "--count").stdout, "2\n")

    def test_what_cannot_be_done_is_refused_by_name(self):
        self.serve()
        for query, naming in {
            "sort=size": "elapsed",
            "sort=name&newestFirst": "SortBy",
            "sort=name&changedAfter=0": "SortBy",
            "foldArrays&wasting": "FoldArrays",
            "foldArrays&changedAfter=0": "FoldArrays",
            "sort=name&after=99": "no longer kept",
            "search=": "needs a value",
            "&".join(["search=a"] * 11): "at most 10",
        }.items():
            status, error = self.admin.api("GET", "activities?" + query)
            self.assertEqual((status, naming in error["error"]), (400, True), error)
