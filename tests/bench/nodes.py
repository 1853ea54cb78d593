"""10,000 reporting nodes, and clients that are idle or slow."""
import resource
import time

from bench.tools import Connection, Nodes, filtered, megabytes, message, milliseconds, processor_seconds, report, row
from support.browser import Browser
from support.service import Service
from support.soap import until


def reporting_nodes(service):
    pid, nodes = service.process.pid, Nodes(service)
    sent, used = nodes.sent.value, processor_seconds(pid)
    time.sleep(10)
    row("Reports taken a second (1,000 offered)", round((nodes.sent.value - sent) / 10))
    row("Share of one core for them (%)", 10 * (processor_seconds(pid) - used))
    connection = Connection(service.port, service.admin.context)
    whole, compact = (filtered(service.admin, terms + "<af:NodeStatus/>") for terms in ("", "<af:CompactResources/>"))
    assert service.admin.get("/api/v1/nodes?compact")["cluster"]["status"]["nodesMeasured"] == 10001
    slow, quick = milliseconds(lambda: connection.ask(whole), pause=0.1), milliseconds(
        lambda: connection.ask(compact), pause=0.1
    )
    row("All nodes with NodeStatus / compact with sums (ms) / ratio", slow, quick, slow / quick)
    row("Peak memory (MB)", megabytes(pid))
    browser = Browser(service)
    browser.sign_in()
    drawn = "return [...document.querySelectorAll('.groups canvas')].some(map => map.style.height)"
    address = f"https://127.0.0.1:{service.port}/"
    row(
        "Status page, until drawn (ms)",
        milliseconds(lambda: (browser.get(address), until(lambda: browser.execute_script(drawn))), 3),
    )
    redraw = "const began = performance.now(); document.getElementById('colour-use').click(); return performance.now() - began"
    row("Drawing it again (ms)", float(browser.execute_script(redraw)))
    browser.quit()
    nodes.process.kill()


def idle_and_slow_clients(service):
    asker = Connection(service.port, service.admin.context)
    ask = message("POST", "/bes", service.admin.envelope("besd:WhoAmI"))
    alone, kept = milliseconds(lambda: asker.ask(ask), 2000), []
    for number in range(1, 2051):
        kept.append(Connection(service.port, service.admin.context))
        kept[-1].ask(report(number))
    for slow in kept[2000:]:
        slow.socket.sendall(b"POST /bes HTTP/1.1\r\nX: ")
    crowded = milliseconds(lambda: asker.ask(ask), 2000)
    row("A small request alone / beside 2,000 idle and 50 dribbling (µs)", 1000 * alone, 1000 * crowded)


resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
besd = Service("limits.header_seconds = 600").start()
try:
    reporting_nodes(besd)
    idle_and_slow_clients(besd)
finally:
    besd.close()
