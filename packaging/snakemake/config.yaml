# Runs a workflow of Snakemake 7 through bes, from a folder that the cluster's nodes share.
cluster: bes-submit
cluster-status: bes-status
cluster-cancel: bes-cancel
jobs: 100
# NFS can hide a new file for a minute.
latency-wait: 60
