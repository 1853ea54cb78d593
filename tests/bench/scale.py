"""Whole listings of 10,000 and of 100,000 nodes and jobs."""
from bench.store import seed
from bench.tools import Connection, filtered, message, milliseconds, report, row
from support.service import Service
from support.soap import tag


def measure(service, first, size):
    seed(service, first, size)
    connection = Connection(service.port, service.admin.context)
    for number in range(1, size + 1):
        connection.ask(report(number, with_inventory=True))
    limit, no_jobs = tag("besd:Limit", size), tag("besd:Limit", 0)
    questions = {
        "All jobs": (filtered(service.admin, limit + "<besd:Summaries/>"), b"<besd:Summary ", size),
        "All jobs, in JSON": (message("GET", f"/api/v1/activities?limit={size}"), b'"state"', size),
        "All nodes": (filtered(service.admin, no_jobs + "<af:NodeStatus/>"), b"ResourceName>n", size),
        "All nodes, in JSON": (message("GET", "/api/v1/nodes"), b'"name":"n', size),
        "Compact nodes": (filtered(service.admin, no_jobs + "<af:CompactResources/><af:NodeStatus/>"), b",n", size - 10),
    }
    times = {}
    for name, (request, mark, count) in questions.items():
        times[name] = milliseconds(lambda: connection.ask(request), 9)
        # A few marks are cut in two by the chunks' own lines.
        assert bytes(connection.ask(request)).count(mark) >= 0.99 * count, name
    return times


def main():
    service = Service("jobs.keep_days = 0\nnodes.stale_after_seconds = 3600").start()
    try:
        small, large = measure(service, 1, 10_000), measure(service, 10_001, 100_000)
        for name in small:
            row(name + " (ms) / ratio", small[name], large[name], large[name] / small[name])
    finally:
        service.close()


if __name__ == "__main__":
    main()
