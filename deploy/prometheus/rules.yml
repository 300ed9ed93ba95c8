# Every web node gives the same figures, so each rule drops `instance`, and never sums over it.
# docs/operate/monitoring.md says what to do for each alert.
groups:
  - name: tickwork
    rules:
      - alert: TickworkDown
        expr: max by (job) (up{job="tickwork"}) == 0 or absent(up{job="tickwork"})
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: "No web node of Tickwork gives its metrics"

      - alert: TickworkWebNodeDown
        expr: up{job="tickwork"} == 0 and on (job) up == 1
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "Web node {{ $labels.instance }} does not give its metrics"

      - alert: TickworkNoTrigger
        expr: max without (instance) (tickwork_nodes{state="alive"}) == 0
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: "No trigger takes runs"

      - alert: TickworkNoMonitor
        expr: max without (instance) (tickwork_services{role="monitor"}) == 0
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: "No monitor is watching the nodes"

      - alert: TickworkPlanningStalled
        expr: max without (instance) (tickwork_planning_lag_seconds) > 60
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: "A due time has waited {{ $value | humanizeDuration }} to be planned"

      - alert: TickworkOnHold
        expr: max without (instance) (tickwork_hold) == 1
        for: 1h
        labels:
          severity: warning
        annotations:
          summary: "Every node has been on hold for an hour"

      - alert: TickworkNodeCrashed
        expr: max without (instance) (tickwork_nodes{state="crashed"}) > 0
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: "Crashed nodes: {{ $value }}"

      - alert: TickworkNodeSilent
        expr: |
          min without (instance) (
            tickwork_node_heartbeat_age_seconds - tickwork_node_lease_seconds
          ) > 0
        for: 1m
        labels:
          severity: warning
        annotations:
          summary: "The heartbeat of node {{ $labels.node }} is overdue"

      - alert: TickworkRunsWithoutNode
        expr: max without (instance) (tickwork_unserved_targets) > 0
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: "Runs are queued that no live node would take"

      - alert: TickworkSlotsFull
        expr: max without (instance) (tickwork_node_used_slots / tickwork_node_slots) >= 1
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: "Node {{ $labels.node }} has had no free slot for half an hour"

      - alert: TickworkQueueOld
        expr: max without (instance) (tickwork_queue_age_seconds{stage="ready"}) > 600
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "A ready run of {{ $labels.project }} has waited {{ $value | humanizeDuration }}"

      - alert: TickworkRunsLate
        expr: |
          histogram_quantile(
            0.95, max without (instance) (rate(tickwork_run_lateness_seconds_bucket[15m]))
          ) > 60
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "More than 5% of the scheduled runs of {{ $labels.project }} start over a minute late"

      - alert: TickworkRunsFailing
        expr: |
          (
            sum without (state) (max without (instance) (increase(tickwork_runs_total{state=~"failed|crashed"}[30m]))) >= 5
          )
          >
          0.25 * sum without (state) (max without (instance) (increase(tickwork_runs_total{state=~"succeeded|failed|crashed"}[30m])))
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "More than a quarter of the runs of {{ $labels.project }} fail"

      - alert: TickworkRunsMissed
        expr: max without (instance) (increase(tickwork_runs_total{state="missed"}[15m])) > 0
        labels:
          severity: warning
        annotations:
          summary: "Due times of {{ $labels.project }} were missed"

      - alert: TickworkLockContention
        expr: max without (instance) (rate(tickwork_node_lock_wait_seconds_total[5m])) > 0.5
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "Node {{ $labels.node }} keeps waiting for locks that others hold"

      - alert: TickworkOutputNotShipped
        expr: |
          max without (instance) (tickwork_node_shipping_stall_seconds) > 120
          or
          max without (instance) (tickwork_node_unshipped_bytes) > 256 * 1024 * 1024
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "The output of node {{ $labels.node }} is piling up in its journal"

      - alert: TickworkCountersStale
        expr: max without (instance) (tickwork_counting_lag_seconds) > 300
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "The counters and statistics are {{ $value | humanizeDuration }} behind"

      - alert: TickworkAlertsUndelivered
        expr: max without (instance) (tickwork_undelivered_alert_age_seconds) > 600
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: "An alert of {{ $labels.project }} has waited {{ $value | humanizeDuration }} for delivery"

      - alert: TickworkAlertsGivenUp
        expr: max without (instance) (tickwork_undelivered_alerts{state="failed"}) > 0
        labels:
          severity: warning
        annotations:
          summary: "Alerts of {{ $labels.project }} could not be delivered"
