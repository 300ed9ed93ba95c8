# promtool test rules deploy/prometheus/rules_test.yml
# Each alert is quiet at one time, and fires at a later one: once, though two web nodes report it.
rule_files:
  - rules.yml

tests:
  - interval: 1m
    input_series:
      - series: up{job="tickwork",instance="a"}
        values: 1x14 0x20
      - series: up{job="tickwork",instance="b"}
        values: 1x4 0x30
    alert_rule_test:
      - {alertname: TickworkWebNodeDown, eval_time: 9m, exp_alerts: []}
      - alertname: TickworkWebNodeDown
        eval_time: 11m
        exp_alerts:
          - exp_labels: {job: tickwork, instance: b, severity: warning}
            exp_annotations:
              summary: "Web node b does not give its metrics"
      - {alertname: TickworkWebNodeDown, eval_time: 25m, exp_alerts: []}
      - {alertname: TickworkDown, eval_time: 16m, exp_alerts: []}
      - alertname: TickworkDown
        eval_time: 18m
        exp_alerts:
          - exp_labels: {job: tickwork, severity: critical}
            exp_annotations:
              summary: "No web node of Tickwork gives its metrics"

  - interval: 1m
    input_series: []
    alert_rule_test:
      - alertname: TickworkDown
        eval_time: 5m
        exp_alerts:
          - exp_labels: {job: tickwork, severity: critical}
            exp_annotations:
              summary: "No web node of Tickwork gives its metrics"

  - interval: 1m
    input_series:
      - series: tickwork_nodes{state="alive",job="tickwork",instance="a"}
        values: 1x4 0x20
      - series: tickwork_nodes{state="alive",job="tickwork",instance="b"}
        values: 1x4 0x20
    alert_rule_test:
      - {alertname: TickworkNoTrigger, eval_time: 9m, exp_alerts: []}
      - alertname: TickworkNoTrigger
        eval_time: 11m
        exp_alerts:
          - exp_labels: {job: tickwork, state: alive, severity: critical}
            exp_annotations:
              summary: "No trigger takes runs"

  - interval: 1m
    input_series:
      - series: tickwork_services{role="monitor",job="tickwork",instance="a"}
        values: 2x4 0x20
      - series: tickwork_services{role="monitor",job="tickwork",instance="b"}
        values: 2x4 0x20
    alert_rule_test:
      - {alertname: TickworkNoMonitor, eval_time: 6m, exp_alerts: []}
      - alertname: TickworkNoMonitor
        eval_time: 8m
        exp_alerts:
          - exp_labels: {job: tickwork, role: monitor, severity: critical}
            exp_annotations:
              summary: "No monitor is watching the nodes"

  - interval: 1m
    input_series:
      - series: tickwork_planning_lag_seconds{job="tickwork",instance="a"}
        values: 1x4 90x20
      - series: tickwork_planning_lag_seconds{job="tickwork",instance="b"}
        values: 1x4 90x20
    alert_rule_test:
      - {alertname: TickworkPlanningStalled, eval_time: 6m, exp_alerts: []}
      - alertname: TickworkPlanningStalled
        eval_time: 8m
        exp_alerts:
          - exp_labels: {job: tickwork, severity: critical}
            exp_annotations:
              summary: "A due time has waited 1m 30s to be planned"

  - interval: 1m
    input_series:
      - series: tickwork_hold{job="tickwork",instance="a"}
        values: 0x4 1x90
      - series: tickwork_hold{job="tickwork",instance="b"}
        values: 0x4 1x90
    alert_rule_test:
      - {alertname: TickworkOnHold, eval_time: 64m, exp_alerts: []}
      - alertname: TickworkOnHold
        eval_time: 66m
        exp_alerts:
          - exp_labels: {job: tickwork, severity: warning}
            exp_annotations:
              summary: "Every node has been on hold for an hour"

  - interval: 1m
    input_series:
      - series: tickwork_nodes{state="crashed",job="tickwork",instance="a"}
        values: 0x4 1x20
      - series: tickwork_nodes{state="crashed",job="tickwork",instance="b"}
        values: 0x4 1x20
    alert_rule_test:
      - {alertname: TickworkNodeCrashed, eval_time: 6m, exp_alerts: []}
      - alertname: TickworkNodeCrashed
        eval_time: 8m
        exp_alerts:
          - exp_labels: {job: tickwork, state: crashed, severity: warning}
            exp_annotations:
              summary: "Crashed nodes: 1"

  - interval: 1m
    input_series:
      - series: tickwork_node_heartbeat_age_seconds{node="db-1",job="tickwork",instance="a"}
        values: 14x4 16x20
      - series: tickwork_node_heartbeat_age_seconds{node="db-1",job="tickwork",instance="b"}
        values: 14x4 16x20
      - series: tickwork_node_lease_seconds{node="db-1",job="tickwork",instance="a"}
        values: 15x25
      - series: tickwork_node_lease_seconds{node="db-1",job="tickwork",instance="b"}
        values: 15x25
    alert_rule_test:
      - {alertname: TickworkNodeSilent, eval_time: 5m, exp_alerts: []}
      - alertname: TickworkNodeSilent
        eval_time: 7m
        exp_alerts:
          - exp_labels: {job: tickwork, node: db-1, severity: warning}
            exp_annotations:
              summary: "The heartbeat of node db-1 is overdue"

  - interval: 1m
    input_series:
      - series: tickwork_unserved_targets{job="tickwork",instance="a"}
        values: 0x4 1x20
      - series: tickwork_unserved_targets{job="tickwork",instance="b"}
        values: 0x4 1x20
    alert_rule_test:
      - {alertname: TickworkRunsWithoutNode, eval_time: 9m, exp_alerts: []}
      - alertname: TickworkRunsWithoutNode
        eval_time: 11m
        exp_alerts:
          - exp_labels: {job: tickwork, severity: critical}
            exp_annotations:
              summary: "Runs are queued that no live node would take"

  - interval: 1m
    input_series:
      - series: tickwork_node_used_slots{node="db-1",job="tickwork",instance="a"}
        values: 7x4 8x40
      - series: tickwork_node_used_slots{node="db-1",job="tickwork",instance="b"}
        values: 7x4 8x40
      - series: tickwork_node_slots{node="db-1",job="tickwork",instance="a"}
        values: 8x45
      - series: tickwork_node_slots{node="db-1",job="tickwork",instance="b"}
        values: 8x45
    alert_rule_test:
      - {alertname: TickworkSlotsFull, eval_time: 34m, exp_alerts: []}
      - alertname: TickworkSlotsFull
        eval_time: 36m
        exp_alerts:
          - exp_labels: {job: tickwork, node: db-1, severity: warning}
            exp_annotations:
              summary: "Node db-1 has had no free slot for half an hour"

  - interval: 1m
    input_series:
      - series: tickwork_queue_age_seconds{project="billing",stage="ready",job="tickwork",instance="a"}
        values: 500x4 900x20
      - series: tickwork_queue_age_seconds{project="billing",stage="ready",job="tickwork",instance="b"}
        values: 500x4 900x20
      - series: tickwork_queue_age_seconds{project="billing",stage="parked",job="tickwork",instance="a"}
        values: 900x25
      - series: tickwork_queue_age_seconds{project="billing",stage="parked",job="tickwork",instance="b"}
        values: 900x25
    alert_rule_test:
      - {alertname: TickworkQueueOld, eval_time: 9m, exp_alerts: []}
      - alertname: TickworkQueueOld
        eval_time: 11m
        exp_alerts:
          - exp_labels: {job: tickwork, project: billing, stage: ready, severity: warning}
            exp_annotations:
              summary: "A ready run of billing has waited 15m 0s"

  - interval: 1m
    input_series:
      - series: tickwork_run_lateness_seconds_bucket{project="billing",le="60.0",job="tickwork",instance="a"}
        values: 0+10x30 305+5x30
      - series: tickwork_run_lateness_seconds_bucket{project="billing",le="60.0",job="tickwork",instance="b"}
        values: 0+10x30 305+5x30
      - series: tickwork_run_lateness_seconds_bucket{project="billing",le="300.0",job="tickwork",instance="a"}
        values: 0+10x61
      - series: tickwork_run_lateness_seconds_bucket{project="billing",le="300.0",job="tickwork",instance="b"}
        values: 0+10x61
      - series: tickwork_run_lateness_seconds_bucket{project="billing",le="+Inf",job="tickwork",instance="a"}
        values: 0+10x61
      - series: tickwork_run_lateness_seconds_bucket{project="billing",le="+Inf",job="tickwork",instance="b"}
        values: 0+10x61
    alert_rule_test:
      - {alertname: TickworkRunsLate, eval_time: 40m, exp_alerts: []}
      - alertname: TickworkRunsLate
        eval_time: 55m
        exp_alerts:
          - exp_labels: {job: tickwork, project: billing, severity: warning}
            exp_annotations:
              summary: "More than 5% of the scheduled runs of billing start over a minute late"

  - interval: 1m
    input_series:
      - series: tickwork_runs_total{project="billing",state="succeeded",job="tickwork",instance="a"}
        values: 0+10x80
      - series: tickwork_runs_total{project="billing",state="succeeded",job="tickwork",instance="b"}
        values: 0+10x80
      - series: tickwork_runs_total{project="billing",state="failed",job="tickwork",instance="a"}
        values: 0+1x40 50+10x39
      - series: tickwork_runs_total{project="billing",state="failed",job="tickwork",instance="b"}
        values: 0+1x40 50+10x39
      - series: tickwork_runs_total{project="small",state="failed",job="tickwork",instance="a"}
        values: 0x50 3x30
      - series: tickwork_runs_total{project="small",state="failed",job="tickwork",instance="b"}
        values: 0x50 3x30
    alert_rule_test:
      - {alertname: TickworkRunsFailing, eval_time: 40m, exp_alerts: []}
      - alertname: TickworkRunsFailing
        eval_time: 60m
        exp_alerts:
          - exp_labels: {job: tickwork, project: billing, severity: warning}
            exp_annotations:
              summary: "More than a quarter of the runs of billing fail"

  - interval: 1m
    input_series:
      - series: tickwork_runs_total{project="billing",state="missed",job="tickwork",instance="a"}
        values: 3x4 4x20
      - series: tickwork_runs_total{project="billing",state="missed",job="tickwork",instance="b"}
        values: 3x4 4x20
    alert_rule_test:
      - {alertname: TickworkRunsMissed, eval_time: 4m, exp_alerts: []}
      - alertname: TickworkRunsMissed
        eval_time: 6m
        exp_alerts:
          - exp_labels: {job: tickwork, project: billing, state: missed, severity: warning}
            exp_annotations:
              summary: "Due times of billing were missed"

  - interval: 1m
    input_series:
      - series: tickwork_node_lock_wait_seconds_total{node="db-1",job="tickwork",instance="a"}
        values: 0+20x20 450+50x30
      - series: tickwork_node_lock_wait_seconds_total{node="db-1",job="tickwork",instance="b"}
        values: 0+20x20 450+50x30
    alert_rule_test:
      - {alertname: TickworkLockContention, eval_time: 30m, exp_alerts: []}
      - alertname: TickworkLockContention
        eval_time: 45m
        exp_alerts:
          - exp_labels: {job: tickwork, node: db-1, severity: warning}
            exp_annotations:
              summary: "Node db-1 keeps waiting for locks that others hold"

  - interval: 1m
    input_series:
      - series: tickwork_node_shipping_stall_seconds{node="db-1",job="tickwork",instance="a"}
        values: 5x4 180+60x20
      - series: tickwork_node_shipping_stall_seconds{node="db-1",job="tickwork",instance="b"}
        values: 5x4 180+60x20
      - series: tickwork_node_unshipped_bytes{node="db-2",job="tickwork",instance="a"}
        values: 1000x4 300000000x20
      - series: tickwork_node_unshipped_bytes{node="db-2",job="tickwork",instance="b"}
        values: 1000x4 300000000x20
    alert_rule_test:
      - {alertname: TickworkOutputNotShipped, eval_time: 9m, exp_alerts: []}
      - alertname: TickworkOutputNotShipped
        eval_time: 11m
        exp_alerts:
          - exp_labels: {job: tickwork, node: db-1, severity: warning}
            exp_annotations:
              summary: "The output of node db-1 is piling up in its journal"
          - exp_labels: {job: tickwork, node: db-2, severity: warning}
            exp_annotations:
              summary: "The output of node db-2 is piling up in its journal"

  - interval: 1m
    input_series:
      - series: tickwork_counting_lag_seconds{job="tickwork",instance="a"}
        values: 2x4 600x20
      - series: tickwork_counting_lag_seconds{job="tickwork",instance="b"}
        values: 2x4 600x20
    alert_rule_test:
      - {alertname: TickworkCountersStale, eval_time: 14m, exp_alerts: []}
      - alertname: TickworkCountersStale
        eval_time: 16m
        exp_alerts:
          - exp_labels: {job: tickwork, severity: warning}
            exp_annotations:
              summary: "The counters and statistics are 10m 0s behind"

  - interval: 1m
    input_series:
      - series: tickwork_undelivered_alert_age_seconds{project="billing",job="tickwork",instance="a"}
        values: 30x4 900x20
      - series: tickwork_undelivered_alert_age_seconds{project="billing",job="tickwork",instance="b"}
        values: 30x4 900x20
    alert_rule_test:
      - {alertname: TickworkAlertsUndelivered, eval_time: 9m, exp_alerts: []}
      - alertname: TickworkAlertsUndelivered
        eval_time: 11m
        exp_alerts:
          - exp_labels: {job: tickwork, project: billing, severity: critical}
            exp_annotations:
              summary: "An alert of billing has waited 15m 0s for delivery"

  - interval: 1m
    input_series:
      - series: tickwork_undelivered_alerts{project="billing",state="failed",job="tickwork",instance="a"}
        values: 0x4 1x20
      - series: tickwork_undelivered_alerts{project="billing",state="failed",job="tickwork",instance="b"}
        values: 0x4 1x20
      - series: tickwork_undelivered_alerts{project="billing",state="pending",job="tickwork",instance="a"}
        values: 3x25
      - series: tickwork_undelivered_alerts{project="billing",state="pending",job="tickwork",instance="b"}
        values: 3x25
    alert_rule_test:
      - {alertname: TickworkAlertsGivenUp, eval_time: 4m, exp_alerts: []}
      - alertname: TickworkAlertsGivenUp
        eval_time: 6m
        exp_alerts:
          - exp_labels: {job: tickwork, project: billing, state: failed, severity: warning}
            exp_annotations:
              summary: "Alerts of billing could not be delivered"
