"""Writes jobs of the past straight into the database of a test cluster's slurmdbd."""
import time

from .service import ME, run
from .slurm import CLUSTER

DAY = 86400
# One job in five has GPUs, and one in ten has failed. The last project's jobs keep one processor of eight busy.
JOBS = """
INSERT INTO test_job_table (job_db_inx, id_job, account, `partition`, job_name, id_assoc, id_qos, id_user, id_group,
  id_resv, id_wckey, cpus_req, exit_code, het_job_id, het_job_offset, kill_requid, nodelist, nodes_alloc, priority, state,
  state_reason_prev, timelimit, time_submit, time_eligible, time_start, time_end, tres_alloc, tres_req, work_dir, submit_line)
SELECT {first} + seq, {first} + seq, concat('p', seq % {projects}), if(seq % 5, 'main', 'gpu'), concat('job', seq % 1000),
  elt(1 + seq % {projects}, {associations}), 1, {uid}, 0, 0, 0, 8, if(seq % 10 = 3, 256, 0), 0, 4294967294, NULL,
  if(seq % 5, 'big', 'gpua'), 1, 1, if(seq % 10 = 3, 5, 3), 0, 60,
  began - seq % 600, began - seq % 600, began, began + 600 + seq % 1800,
  concat('1=8,2=4096,4=1,5=8', if(seq % 5, '', ',1001=1')), concat('1=8,2=4096,4=1,5=8', if(seq % 5, '', ',1001=1')),
  '/tmp', 'sbatch job.sh'
FROM (SELECT seq, {since} + seq * {span} DIV {count} AS began FROM seq_1_to_{count}) numbered;
INSERT INTO test_step_table (job_db_inx, id_step, step_name, nodelist, nodes_alloc, task_cnt, state, time_start, time_end,
  user_sec, tres_alloc, tres_usage_in_max, tres_usage_in_tot)
SELECT job_db_inx, -5, 'batch', nodelist, 1, 1, state, time_start, time_end,
  (time_end - time_start) * if(account = concat('p', {projects} - 1), 1, 7), '1=8,2=4096,4=1', '2=3221225472', '2=3221225472'
FROM test_job_table WHERE job_db_inx > {first} AND job_db_inx <= {first} + {count};
"""


def sql(statements):
    socket = f"--socket={CLUSTER}/accounting/socket"
    return run("mariadb", "--no-defaults", socket, "--batch", "--skip-column-names", "slurm_acct_db", input=statements).stdout


def associations_for(accounts):
    """sacct takes a job's account from its association."""
    listing = f"SELECT acct, id_assoc FROM test_assoc_table WHERE user = '{ME}'"
    if accounts[-1] not in sql(listing).split():
        run("sacctmgr", "--immediate", "add", "account", ",".join(accounts))
        run("sacctmgr", "--immediate", "add", "user", ME, "account=" + ",".join(accounts))
    ids = dict(row.split() for row in sql(listing).splitlines())
    return [ids[account] for account in accounts]


def add_past_jobs(count, oldest_days, newest_days=1, projects=3, first=5_000_000, uid=None):
    """They start evenly over those days, with ids from `first` on."""
    uid = run("id", "-u").stdout.strip() if uid is None else uid
    since, span = int(time.time() - oldest_days * DAY), int((oldest_days - newest_days) * DAY)
    associations = ", ".join(associations_for([f"p{number}" for number in range(projects)]))
    sql(JOBS.format(count=count, since=since, span=span, projects=projects, first=first, associations=associations, uid=uid))
