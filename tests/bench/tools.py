"""Timing to the last byte, simulated nodes, and a process's cost."""
import functools
import json
import multiprocessing
import os
import re
import socket
import statistics
import subprocess
import time
from pathlib import Path

from support.soap import tag

BUFFER = memoryview(bytearray(200 << 20))


class Connection:
    """A kept connection that does as little as it can with the bytes, so that the server is what is timed."""

    def __init__(self, port, context=None):
        self.socket = socket.create_connection(("127.0.0.1", port))
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if context:
            self.socket = context.wrap_socket(self.socket, server_hostname="127.0.0.1")

    def ask(self, message):
        self.socket.sendall(message)
        size = self.socket.recv_into(BUFFER)
        while b"\r\n\r\n" not in (head := bytes(BUFFER[: min(size, 999)])):
            size += self.socket.recv_into(BUFFER[size:])
        assert head[9:10] == b"2", head
        length = re.search(rb"Content-Length: (\d+)", head)
        end = head.index(b"\r\n\r\n") + 4 + (int(length[1]) if length else 0)
        while size < end or (b"chunked" in head and BUFFER[size - 7 : size] != b"\r\n0\r\n\r\n"):
            size += self.socket.recv_into(BUFFER[size:]) or 1 / 0
        return BUFFER[:size]


def message(method, path, body=b"", header="Content-Type: text/xml"):
    return f"{method} {path} HTTP/1.1\r\nHost: 127.0.0.1\r\n{header}\r\nContent-Length: {len(body)}\r\n\r\n".encode() + body


def filtered(client, terms):
    return message("POST", "/bes", client.envelope("bes:GetFactoryAttributesDocument", tag("af:AdvancedFilter", terms)))


def milliseconds(action, runs=15, pause=0.0):
    """The median. With a pause, caches have that long to go out of date before each run."""
    times = []
    for _ in range(runs):
        time.sleep(pause)
        began = time.perf_counter()
        action()
        times.append(1000 * (time.perf_counter() - began))
    return statistics.median(times)


def side_by_side(ours, theirs, runs=31):
    """The median of each, in milliseconds. They take turns, so both meet the same noise. Each is a function or a command."""
    times = ([], [])
    for _ in range(runs):
        for taken, one in zip(times, (ours, theirs)):
            action = one if callable(one) else functools.partial(subprocess.run, list(map(str, one)), stdout=-3, check=True)
            taken.append(milliseconds(action, 1, pause=0.05))
    return map(statistics.median, times)


def megabytes(pid, field="VmHWM"):
    return int(re.search(field + r":\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) / 1024


def processor_seconds(pid, with_children=True):
    fields = Path(f"/proc/{pid}/stat").read_text().rsplit(")", 1)[1].split()
    return sum(map(int, fields[11 : 15 if with_children else 13])) / os.sysconf("SC_CLK_TCK")


def row(*cells):
    print("| " + " | ".join(f"{cell:,.1f}" if isinstance(cell, float) else str(cell) for cell in cells) + " |", flush=True)


def report(number, with_inventory=False):
    """Node `number` of 64 processors, whose memory differs a little from its neighbours', as real ones' does."""
    processors = [{"number": n, "utilization": (number * 7 + n * 13) % 100 / 100} for n in range(64)]
    body = {"sample": {"processors": processors, "load_average": 30.5, "memory_free_bytes": 2**33, "swap_free_bytes": 0}}
    if with_inventory:
        memory = (128 << number % 4) * 2**30 + number % 50 * 2**20
        body["inventory"] = {
            "architecture": "x86_64",
            "os": "LINUX",
            "processors": 64,
            "memory_bytes": memory,
            "swap_bytes": 0,
        }
    return message("PUT", f"/api/v1/nodes/n{number:05}", json.dumps(body).encode())


class Nodes:
    """10,000 nodes that each report every 10 s, over four connections, for at most ten minutes."""

    def __init__(self, service):
        self.sent = multiprocessing.Value("l")
        self.process = multiprocessing.Process(target=self.run, args=(service,), daemon=True)
        self.process.start()
        while not self.sent.value and self.process.is_alive():
            time.sleep(0.1)

    def run(self, service):
        connections = [Connection(service.port, service.admin.context) for _ in range(4)]
        for number in range(1, 10001):
            connections[0].ask(report(number, with_inventory=True))
        reports = [report(number) for number in range(1, 10001)]
        began = time.monotonic()
        for count in range(600_000):
            time.sleep(max(0, began + count / 1000 - time.monotonic()))
            connections[count % 4].ask(reports[count % 10000])
            self.sent.value = count + 1


def wrk(url, folder, body=None, headers=None, connections=8, seconds=4):
    """Requests a second. Every reply must be a success."""
    script = folder / "wrk.lua"
    lines = [f'wrk.headers["{name}"] = "{value}"' for name, value in (headers or {"Content-Type": "text/xml"}).items()]
    script.write_text("\n".join(lines + ([f'wrk.method = "POST"\nwrk.body = [[{body.decode()}]]'] if body else [])))
    output = subprocess.check_output(["wrk", "-t1", f"-c{connections}", f"-d{seconds}", "-s", script, url], text=True)
    assert "Non-2xx" not in output, output
    return float(re.search(r"Requests/sec:\s+([\d.]+)", output)[1])
