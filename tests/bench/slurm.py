"""besd against Slurm's own tools and slurmrestd, on one cluster of 10,004 nodes and 10,000 jobs."""
import json
import subprocess
import time

from bench.nginx import NGINX_PORT, listening, nginx
from bench.tools import Connection, Nodes, filtered, megabytes, message, milliseconds, process_milliseconds, row, wrk
from support.service import BIN, Service, as_account, run
from support.soap import find, job, references, tag, until


def fill_queue():
    """Gives how many jobs a second four sbatch at once submit."""
    began = time.monotonic()
    loop = "for i in $(seq 2500); do sbatch -H -o /dev/null --wrap=true; done"
    for one in [subprocess.Popen(["sh", "-ec", loop], stdout=-3, cwd="/", **as_account(f"user{n}")) for n in range(1, 5)]:
        assert one.wait() == 0
    return 10000 / (time.monotonic() - began)


def nginx_milliseconds(service, reply):
    (service.folder / "reply").write_bytes(reply)
    with nginx(service):
        connection = Connection(NGINX_PORT, service.admin.context)
        return milliseconds(lambda: connection.ask(message("GET", "/reply")))


def compare(service, sbatch_rate):
    admin = service.admin
    token = {"X-SLURM-USER-NAME": "root", "X-SLURM-USER-TOKEN": run("scontrol", "token").stdout.strip().split("=", 1)[1]}
    connection = Connection(service.port, admin.context)

    def restd(what, count):
        request = message("GET", f"/slurm/v0.0.38/{what}", header="\r\n".join(map(": ".join, token.items())))
        assert len(json.loads(bytes(Connection(16820).ask(request)).split(b"\r\n\r\n", 1)[1])[what]) == count
        return milliseconds(lambda: Connection(16820).ask(request), 3)

    def question(name, terms, path, count, **peers):
        request = filtered(admin, terms)
        first = milliseconds(lambda: connection.ask(request), 1)
        assert len(find(admin.filter(terms), path)) == count, name
        ours = milliseconds(lambda: connection.ask(request), pause=0.1)
        for peer, theirs in peers.items():
            row(name + " (ms)", peer, ours, theirs, theirs / ours)
        floor = nginx_milliseconds(service, bytes(connection.ask(request)))
        row("  first asked (ms) / nginx (ms) / times nginx", first, floor, ours / floor)

    by_password = service.client(login=(service.settings["user"], service.settings["password"]))
    status = by_password.envelope("bes:GetActivityStatuses", references(1))
    assert by_password.status(1)[0] == "Pending"
    ours, theirs = wrk(service.settings["endpoint"], service.folder, status), wrk(
        "http://127.0.0.1:16820/slurm/v0.0.38/job/1", service.folder, headers=token
    )
    row("One job's state (a second)", "slurmrestd", ours, theirs, ours / theirs)

    squeue, sinfo = process_milliseconds("squeue", "-u", "user1"), process_milliseconds("sinfo")
    question("One account's jobs", tag("af:UserName", "user1") + "<besd:Summaries/>", ".//besd:Summary", 2500, squeue=squeue)
    question("All jobs", "<besd:Summaries/>", ".//besd:Summary", 10000, slurmrestd=restd("jobs", 10000))
    question("Compact nodes", "<af:CompactResources/><af:NodeStatus/>", ".//af:NodeCount", 8, sinfo=sinfo)
    scontrol = process_milliseconds("scontrol", "show", "nodes", runs=5)
    question("All nodes", "<af:NodeStatus/>", ".//af:NodeStatus", 10004, scontrol=scontrol, slurmrestd=restd("nodes", 10004))
    for words, peer, theirs in (("jobs --user user1", "squeue", squeue), ("nodes --compact", "sinfo", sinfo)):
        ours = process_milliseconds(BIN / "bes", "--config", service.state / "client.toml", *words.split())
        row(f"bes {words} (ms)", peer, ours, theirs, theirs / ours)

    run("scontrol", "update", "PartitionName=main", "State=DOWN")
    submit = by_password.envelope("bes:CreateActivity", tag("bes:ActivityDocument", job("true")))
    ours = wrk(service.settings["endpoint"], service.folder, submit, connections=16, seconds=3)
    row("Durable submits (a second)", "four sbatch", ours, sbatch_rate, ours / sbatch_rate)
    before = len(run("squeue", "-h", "-u", "root", "-o", "%i").stdout.split())
    time.sleep(10)
    row("  reaching Slurm (a second)", (len(run("squeue", "-h", "-u", "root", "-o", "%i").stdout.split()) - before) / 10)
    row("Peak memory (MB)", megabytes(service.process.pid))


rate = fill_queue()
restd_command = "slurmrestd -a rest_auth/jwt -s openapi/v0.0.38 127.0.0.1:16820"
subprocess.Popen(["env", "SLURM_JWT=daemon", *restd_command.split()], cwd="/", stderr=-3, **as_account("restd"))
besd = Service(slurm=True, poll=5).start()
try:
    until(lambda: besd.admin.get("/api/v1/activities?limit=0")["totalActivities"] == 10000 and listening(16820))
    Nodes(besd)
    compare(besd, rate)
finally:
    besd.stop()
    besd.close()
