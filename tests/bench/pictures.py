"""Screenshots of the status page at two sizes, light and dark, on 404 nodes of real Slurm. The load of 400 is simulated."""
import random
import subprocess
import sys
import threading
import time
from pathlib import Path

from support.browser import Browser
from support.service import BIN, Service, run
from support.slurm import CLUSTER, restart_with
from support.soap import until

FOLDER = Path(sys.argv[1])
SETTINGS = "use.settle_seconds = 10\nhistory.step_seconds = 2\nnodes = {stale_after_seconds = 8}\n"
WORK = (
    ("ann", "climate", "ocean", "--cpus 48 --nodes 2 --mem 96G --hosts n[00101-00200]", 44),
    ("bob", "genomics", "align", "--cpus 6 --mem 12G --hosts n[00001-00100]", 90),
    ("cho", "vision", "train", "--cpus 8 --gpu a100:3 --mem 48G --hosts n[00201-00300]", 94),
    ("cho", "vision", "infer", "--cpus 10 --gpu t4:2 --mem 32G --hosts n[00301-00400]", 75),
)
SCRIPT = 'for step in $(seq 9999); do echo "step $step: residual 0.$RANDOM" | tee -a fit.log; timeout 1 yes >/dev/null; done'


def submit_work(service):
    for owner, project, name, options, count in WORK:
        cert, key = service.issue(f"/O=Lab/CN={owner}")
        config = service.client_settings(owner + ".toml", cert=cert, key=key)
        for number in range(count):
            job = ("--name", f"{name}-{number}", "--project", project, "--partition", "fake", *options.split())
            run(BIN / "bes", "--config", config, "submit", *job, "--", "true")
    fit = ("--name", "fit", "--project", "physics", "--cpus", 8, "--mem", "8G", "--time", "2h", "--hosts", "small")
    id = service.bes("submit", *fit, "--", "bash", "-c", SCRIPT).stdout.strip()
    service.bes("submit", "--name", "plot", "--after", id, "--", "true")
    service.bes("submit", "--name", "scan", "--array", "1-60", "--", "sh", "-c", "exit $((SLURM_ARRAY_TASK_ID == 55))")
    return id


def simulate_agents(service, stop):
    client = service.client(service.settings["cert"], service.settings["key"])
    for round in range(10000):
        for name, node in client.nodes("name=n[00001-00400]").items():
            if stop.is_set():
                return
            if name == "n00090" and round > 1:
                continue
            allocated = node["status"]["processorsAllocated"]
            load = 0 if name in ("n00103", "n00212") else 1
            loads = [load * random.uniform(0.7, 1) * (number < allocated) for number in range(node["processors"])]
            cpus = [{"number": number, "utilization": value} for number, value in enumerate(loads)]
            gpus = [
                {"kind": "gpu", "model": one["model"], "utilization": load * 0.8 * one["allocated"] / one["configured"]}
                for one in node["status"]["resources"]
            ]
            free = int(node["memoryBytes"] - node["status"]["memoryAllocated"] * random.uniform(0.3, 0.7))
            inventory = {"processors": node["processors"], "memory_bytes": node["memoryBytes"]}
            client.report(name, inventory=inventory, sample={"processors": cpus, "resources": gpus, "memory_free_bytes": free})
        stop.wait(1)


def take_pictures(service, id):
    browser = Browser(service)
    browser.visit()
    browser.shows("Password")
    browser.save_screenshot(str(FOLDER / "sign-in.png"))
    browser.sign_in()
    views = {"cluster": "", "jobs": "?view=activities", "job": f"?view=job&id={id}", "node": "?view=node&name=n00212"}
    views |= {name: "?view=" + name for name in ("queue", "report", "submit")}
    for name, query in views.items():
        for width, scheme in ((1280, "light"), (1280, "dark"), (390, "light"), (390, "dark")):
            browser.resize(width, 900)
            browser.use_colours(scheme)
            browser.visit(query)
            browser.shows("Updated")
            browser.resize(width, min(2400, browser.value_of("document.documentElement.scrollHeight")))
            browser.save_screenshot(str(FOLDER / f"{name}-{width}-{scheme}.png"))
    assert browser.errors() == []
    browser.quit()


def main():
    FOLDER.mkdir(exist_ok=True)
    # The simulated nodes never boot, and their jobs must wait for that.
    restart_with((CLUSTER / "etc/slurm.conf").read_text() + "ResumeTimeout=3600\n")
    service, stop = Service(SETTINGS, slurm=True, poll=1).start(), threading.Event()
    cert, key = service.issue("small", "--node")
    config = service.client_settings("agent.toml", cert=cert, key=key)
    agent = subprocess.Popen([BIN / "bes-agent", "--config", config, "--name", "small", "--interval", "1"])
    try:
        until(lambda: len(service.admin.get("/api/v1/nodes")["nodes"]) == 404)
        threading.Thread(target=simulate_agents, args=(service, stop)).start()
        run("scontrol", "update", "NodeName=n[00095-00096]", "State=DRAIN", "Reason=fan failed")
        run("scontrol", "update", "NodeName=n00390", "State=DOWN", "Reason=memory errors")
        id = submit_work(service)
        time.sleep(40)  # For the charts.
        take_pictures(service, id)
        for command in (("nodes", "n[00101-00400]", "--compact"), ("nodes", "--odd")):
            print("$ bes", *command, "\n" + service.bes(*command).stdout)
    finally:
        stop.set()
        agent.kill()
        service.close()


if __name__ == "__main__":
    main()
