"""A page of 500 for each activity term, with 100,000 and with 1,000,000 stored activities."""
import concurrent.futures
import datetime
import sqlite3
from contextlib import closing

from bench.tools import Connection, filtered, megabytes, message, milliseconds, row
from support.service import Service
from support.soap import references, tag

EPOCH = 1_700_000_000
# One activity a second, of 100 accounts, owners, names, projects and nodes. One in 20,000 runs for a day.
SEED = """
WITH RECURSIVE n(i) AS (SELECT {first} UNION ALL SELECT i + 1 FROM n WHERE i < {last})
INSERT INTO activity (id, owner, account, name, project, steps, submitted, change, state, phase, cancel_requested,
                      started, ended, exit_code, nodes)
SELECT i, '1owner' || (i % 100), 'user' || (i * 7 % 100), 'job' || (i / 3 % 100), 'p' || (i / 7 % 100), 4,
       ({epoch} + i) * 1000, i, iif(i % 50, 2, 3), 5, 0, ({epoch} + i + 5) * 1000,
       ({epoch} + i + iif(i % 20000, 600, 86400)) * 1000, 0, 'n' || (i % 100) FROM n;
INSERT INTO label SELECT id, 0, project FROM activity WHERE id >= {first};
INSERT INTO label SELECT id, 1, nodes FROM activity WHERE id >= {first};
"""


def since(second, basis):
    start = datetime.datetime.utcfromtimestamp(EPOCH + second).isoformat()
    return tag("af:DateTimeRange", tag("af:Start", start), basis=basis)


def questions(size):
    asked = {
        "UserName": tag("af:UserName", "user7"),
        "Owner": tag("af:Owner", "owner7"),
        "State": tag("af:State", "Failed") + tag("af:State", "Running"),
        "ActivityIdRange": tag("af:ActivityIdRange", tag("af:Start", size // 2)),
        "JobName": tag("besd:JobName", "job7"),
        "JobProject": tag("besd:JobProject", "p7"),
        "OnNode": tag("besd:OnNode", "n7"),
        "After": tag("besd:After", size - 1000),
        "ChangedAfter": tag("besd:ChangedAfter", size - 1000),
    }
    for basis in ("submitted", "active", "ended"):
        for place, second in (("start", 0), ("middle", size // 2), ("end", size - 1000)):
            asked[f"DateTimeRange, {basis}, from the {place}"] = since(second, basis)
    return asked


def seed(service, first, size):
    """Gives how long besd then took to start, in milliseconds."""
    service.stop()
    with closing(sqlite3.connect(service.state / "besd.db")) as database:
        database.executescript("PRAGMA cache_size = -500000;" + SEED.format(first=first, last=size, epoch=EPOCH))
    return milliseconds(service.start, 1)


def measure(service, first, size):
    row(f"Start-up with {size:,} (ms)", seed(service, first, size))
    connection, times = Connection(service.port, service.admin.context), {}
    for name, terms in questions(size).items():
        terms += tag("besd:Limit", 500) + "<besd:Summaries/>"
        assert len(service.admin.ids(terms)) == 500, name
        request = filtered(service.admin, terms)
        times[name] = 1000 * milliseconds(lambda: connection.ask(request), 41)
    return times


def page_questions(service):
    """These have no index, and read every match."""
    connection = Connection(service.port, service.admin.context)
    for query in ("limit=0", "limit=50&sort=-id", "limit=50&sort=name", "limit=50&sort=owner", "limit=50&search=nothing"):
        request = message("GET", "/api/v1/activities?foldArrays&" + query)
        row(f"foldArrays&{query} (ms)", milliseconds(lambda: connection.ask(request), 5))


def largest_replies(service):
    def largest():
        client = service.client(service.settings["cert"], service.settings["key"])
        request = client.envelope(
            "bes:GetFactoryAttributesDocument", tag("af:AdvancedFilter", tag("besd:Limit", 200000) + "<besd:Summaries/>")
        )
        return client.http("POST", "/bes", request, {"Content-Type": "text/xml"})[1].count(b"<besd:Summary ")

    connection = Connection(service.port, service.admin.context)
    status = message("POST", "/bes", service.admin.envelope("bes:GetActivityStatuses", references(1)))
    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        listings = [pool.submit(largest) for _ in range(4)]
        row("A status request beside four listings of 200,000 (ms)", milliseconds(lambda: connection.ask(status), 101, 0.01))
        assert [listing.result() for listing in listings] == [200000] * 4
    row("Peak memory with those (MB)", megabytes(service.process.pid))


def main():
    besd = Service("jobs.keep_days = 0").start()
    try:
        small, large = measure(besd, 1, 100_000), measure(besd, 100_001, 1_000_000)
        for question in small:
            row(question + " (µs) / ratio", round(small[question]), round(large[question]), large[question] / small[question])
        page_questions(besd)
        largest_replies(besd)
    finally:
        besd.close()


if __name__ == "__main__":
    main()
