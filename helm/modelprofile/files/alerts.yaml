groups:
  - name: modelprofile
    rules:
      - alert: ModelProfileOperatorDown
        expr: absent(modelprofile_queue_depth)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The operator is not being scraped. New profiles do not start, and statuses go stale.
      - alert: ModelProfileReconcileErrors
        expr: sum(increase(modelprofile_reconcile_errors_total[5m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Reconciles keep failing. The operator's log has the cause.
      - alert: ModelProfileQueueBacklog
        expr: max(modelprofile_queue_depth) > 100
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The operator is falling behind. Check its CPU and the API server's latency.
      - alert: ModelProfileStuckPending
        expr: max by (namespace, reason) (modelprofile_profiles{phase="Pending", reason!~"Suspended|Queued|Starting"}) > 0
        for: 1h
        labels: {severity: info}
        annotations:
          summary: "Profiles in {{ $labels.namespace }} have been {{ $labels.reason }} for an hour."
