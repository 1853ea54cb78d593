# Example Prometheus alert rules. They expect the scrape job to be called "besd".
groups:
  - name: besd
    rules:
      - alert: BesdDown
        expr: up{job="besd"} == 0
        for: 2m
        annotations: {summary: "besd is not answering. Running jobs go on."}
      - alert: BesdStoreNotWritable
        expr: besd_store_writable == 0
        for: 1m
        annotations: {summary: "besd cannot write its store, and refuses new jobs."}
      - alert: BesdHistoryNotWritable
        expr: besd_history_writable == 0
        for: 10m
        annotations: {summary: "besd is not recording the nodes' history. Jobs are not affected; see its log."}
      - alert: BesdSlurmSilent
        expr: besd_scheduler_up == 0 or besd_scheduler_poll_age_seconds > 120
        for: 2m
        annotations: {summary: "Slurm is not answering besd; states are old and new jobs wait."}
      - alert: BesdAccountingUnread
        expr: besd_accounting_up == 0
        for: 1h
        annotations: {summary: "besd cannot read slurmdbd, so reports may have gaps; see its log."}
      - alert: BesdFolderHangs
        expr: besd_folder_up == 0
        for: 1m
        annotations: {summary: "The file server of {{ $labels.folder }} does not answer, so jobs that need it wait."}
      - alert: BesdStaleNodes
        expr: besd_nodes_stale > 0
        for: 10m
        annotations: {summary: "{{ $value }} nodes have gone silent; see: bes nodes --odd"}
      - alert: BesdCertificateExpiring
        expr: besd_certificate_expiry_timestamp_seconds{kind!~"crl|token"} - time() < 14 * 86400
        annotations: {summary: "A {{ $labels.kind }} certificate expires within two weeks; see: besd check"}
      - alert: BesdCrlExpired
        expr: besd_certificate_expiry_timestamp_seconds{kind="crl"} < time()
        annotations: {summary: "A CRL has expired, so its authority's users are refused; see: besd check"}
