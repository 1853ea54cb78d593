"""The long form of the crash test: 200 kills on each back end, the launcher's among them."""
from bench.tools import row
from support.crash import crash_and_count
from support.service import Service

for backend in ("local", "slurm"):
    service = Service(slurm=backend == "slurm", several_accounts=True).start()
    try:
        row(f"{backend}: jobs that each ran once, with their own exit code", crash_and_count(service, 200, seed=7))
    finally:
        service.close()
