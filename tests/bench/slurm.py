"""besd against Slurm's own tools and slurmrestd, on one cluster of 10,004 nodes and 10,000 jobs."""
import json
import statistics
import subprocess
import time
from contextlib import closing

from bench.nginx import NGINX_PORT, listening, nginx
from bench.tools import Connection, Nodes, filtered, megabytes, message, milliseconds, row, side_by_side, wrk
from support.service import BIN, Service, as_account, run
from support.soap import find, job, references, tag, until


def four_sbatch(jobs, options=""):
    """Gives how many jobs a second four sbatch at once submit."""
    began = time.monotonic()
    loop = f"for i in $(seq {jobs // 4}); do sbatch {options} -o /dev/null --wrap=true; done"
    for one in [subprocess.Popen(["sh", "-ec", loop], stdout=-3, cwd="/", **as_account(f"user{n}")) for n in range(1, 5)]:
        assert one.wait() == 0
    return jobs / (time.monotonic() - began)


def compared(name, peer, ours, theirs):
    row(name + " (ms)", peer, ours, theirs, theirs / ours)


def as_typed(service):
    bes = (BIN / "bes", "--config", service.state / "client.toml")
    pairs = (("jobs --user user1", "squeue -u user1"), ("nodes --compact", "sinfo"), ("status 100", "squeue -j 100"))
    for words, peer in pairs:
        compared("bes " + words, peer, *side_by_side((*bes, *words.split()), peer.split()))
    login = ("--cacert", service.settings["ca"], "--cert", service.settings["cert"], "--key", service.settings["key"])
    curl = ("curl", "-fsS", "--noproxy", "*", *login, f"https://127.0.0.1:{service.port}/api/v1/activities/100")
    compared("bes status 100", "curl", *side_by_side((*bes, "status", 100), curl))
    compared("bes --version", "squeue --version", *side_by_side((BIN / "bes", "--version"), ("squeue", "--version")))


def nginx_milliseconds(service, reply):
    (service.folder / "reply").write_bytes(reply)
    with nginx(service):
        connection = Connection(NGINX_PORT, service.admin.context)
        return milliseconds(lambda: connection.ask(message("GET", "/reply")))


def on_a_kept_connection(service, token):
    admin = service.admin
    connection = Connection(service.port, admin.context)
    connection.ask(filtered(admin, tag("besd:Limit", 0)))

    def question(name, terms, path, count, peer, runs=15):
        request = filtered(admin, terms)
        first = milliseconds(lambda: connection.ask(request), 1)
        compared(name, peer, *side_by_side(lambda: connection.ask(request), peer.split(), runs))
        row("  first asked (ms) / nginx (ms)", first, nginx_milliseconds(service, bytes(connection.ask(request))))
        assert len(find(admin.filter(terms), path)) == count, name

    question("One account's jobs", tag("af:UserName", "user1") + "<besd:Summaries/>", ".//besd:Summary", 2500, "squeue -u user1")
    question("All jobs", tag("af:State", "Pending") + "<besd:Summaries/>", ".//besd:Summary", 10000, "squeue", runs=7)
    question("Compact nodes", "<af:CompactResources/><af:NodeStatus/>", ".//af:NodeCount", 8, "sinfo")
    question("All nodes", "<af:NodeStatus/>", ".//af:NodeStatus", 10004, "scontrol show nodes", runs=7)
    for what, count in (("jobs", 10000), ("nodes", 10004)):
        request = message("GET", f"/slurm/v0.0.38/{what}", header="\r\n".join(map(": ".join, token.items())))
        assert len(json.loads(bytes(Connection(16820).ask(request)).split(b"\r\n\r\n", 1)[1])[what]) >= count
        ours = milliseconds(lambda: connection.ask(message("GET", "/api/v1/" + what.replace("jobs", "activities"))), 7)
        compared(f"All {what} in JSON", "slurmrestd", ours, milliseconds(lambda: Connection(16820).ask(request), 3))


def rates(service, token, sbatch_rate):
    by_password = service.client(login=(service.settings["user"], service.settings["password"]))
    status = by_password.envelope("bes:GetActivityStatuses", references(100))
    assert by_password.status(100)[0] == "Pending"
    theirs = wrk("http://127.0.0.1:16820/slurm/v0.0.38/job/100", service.folder, headers=token)
    ours = wrk(service.settings["endpoint"], service.folder, status)
    row("One job's state (a second)", "slurmrestd", ours, theirs, ours / theirs)
    bearer = {"Authorization": "Bearer " + service.bes("token", "create").stdout.strip()}
    ours = wrk(f"https://127.0.0.1:{service.port}/api/v1/activities/100", service.folder, headers=bearer)
    row("  in JSON", "slurmrestd", ours, theirs, ours / theirs)
    (service.folder / "reply").write_bytes(by_password.http("POST", "/bes", status, {"Content-Type": "text/xml"})[1])
    with nginx(service):
        row("  nginx, with that reply as a file", wrk(f"https://127.0.0.1:{NGINX_PORT}/reply", service.folder))

    run("scontrol", "update", "PartitionName=main", "State=DOWN")
    submit = by_password.envelope("bes:CreateActivity", tag("bes:ActivityDocument", job("true")))
    ours = wrk(service.settings["endpoint"], service.folder, submit, connections=16, seconds=4)
    row("Durable submits (a second)", "four sbatch --hold", ours, sbatch_rate, ours / sbatch_rate)

    def in_slurm():
        return len(run("squeue", "-h", "-u", "root", "-o", "%i").stdout.split()), time.monotonic()

    before, began = in_slurm()
    time.sleep(12)
    after, ended = in_slurm()
    ours = (after - before) / (ended - began)
    row("Peak memory (MB)", megabytes(service.process.pid))
    service.stop()
    # Slurm does less for a held job, since it does not look for nodes that could hold it.
    for peer, theirs in (("four sbatch", four_sbatch(1000)), ("four sbatch --hold", sbatch_rate)):
        row("Single jobs reaching Slurm (a second)", peer, ours, theirs, ours / theirs)


def submit_and_watch():
    number = run("sbatch", "--parsable", "-o", "/dev/null", "--wrap=true", cwd="/").stdout.strip()
    while run("squeue", "-h", "-t", "all", "-j", number, "-o", "%T").stdout.strip() != "COMPLETED":
        time.sleep(0.01)


def short_job(service, beside):
    """Slurm starts batch jobs once a second, so each run begins at a set time after another job has ended."""
    actions = {
        "ours": lambda: service.bes("run", "--", "true"),
        "theirs": lambda: run("sbatch", "--wait", "-o", "/dev/null", "--wrap=true", cwd="/"),
        "floor": submit_and_watch,
    }
    times = {name: [] for name in actions}
    for step in range(9):
        for name, action in actions.items():
            submit_and_watch()
            times[name].append(milliseconds(action, 1, pause=1 + step / 9))
    ours, theirs, floor = map(statistics.median, times.values())
    compared(f"bes run -- true, beside {beside} jobs", "sbatch --wait", ours, theirs)
    row("  sbatch, until squeue shows its end (ms)", floor)


def main():
    with closing(Service(slurm=True, poll=5).start()) as idle:
        short_job(idle, "no")
    rate = four_sbatch(10000, "--hold")
    restd_command = "slurmrestd -a rest_auth/jwt -s openapi/v0.0.38 127.0.0.1:16820"
    subprocess.Popen(["env", "SLURM_JWT=daemon", *restd_command.split()], cwd="/", stderr=-3, **as_account("restd"))
    token = {"X-SLURM-USER-NAME": "root", "X-SLURM-USER-TOKEN": run("scontrol", "token").stdout.strip().split("=", 1)[1]}
    service = Service(slurm=True, poll=5).start()
    try:
        until(lambda: service.admin.get("/api/v1/activities?limit=0&state=Pending")["matchedActivities"] == 10000)
        until(lambda: listening(16820))
        short_job(service, "10,000")
        Nodes(service)
        on_a_kept_connection(service, token)
        as_typed(service)
        rates(service, token, rate)
    finally:
        if service.process.poll() is None:
            service.stop()
        service.close()


if __name__ == "__main__":
    main()
