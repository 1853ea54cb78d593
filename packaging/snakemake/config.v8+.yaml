# Snakemake 8 and later read this file in place of config.yaml. They need snakemake-executor-plugin-cluster-generic.
executor: cluster-generic
cluster-generic-submit-cmd: bes-submit
cluster-generic-status-cmd: bes-status
cluster-generic-cancel-cmd: bes-cancel
jobs: 100
# NFS can hide a new file for a minute.
latency-wait: 60
