# Example rules for Prometheus. They expect a scrape job named slipway.
groups:
  - name: slipway
    rules:
      - alert: SlipwayDown
        expr: up{job="slipway"} == 0 or absent(up{job="slipway"})
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Slipway cannot be scraped. While it is down, no upgrade takes its next step.
      - alert: SlipwayUpgradeStalled
        expr: slipway_stalled_upgrades > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} upgrades make no progress in the phase {{ $labels.phase }}."
      - alert: SlipwayUpgradeNeedsAttention
        expr: slipway_upgrades{state="needs-attention"} > ignoring (state) sum without (phase) (slipway_stalled_upgrades)
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: An upgrade has stopped, and waits for a person.
      - alert: SlipwayRolloutHalted
        expr: slipway_rollouts{state="needs-attention"} > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} rollouts have halted."
      - alert: SlipwayClustersUnreachable
        expr: sum without (kind) (slipway_clusters{state="unreachable"}) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} clusters do not answer."
      - alert: SlipwayClustersMissing
        expr: sum without (kind) (slipway_clusters{state="missing"}) > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} clusters have lost their Cluster object."
      - alert: SlipwayChecksLate
        expr: slipway_oldest_check_age_seconds > 3 * slipway_check_interval_seconds + 120
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: A cluster was last checked {{ $value | humanizeDuration }} ago, so its pages are out of date.
      - alert: SlipwayVerdictsOld
        expr: slipway_readiness_old_verdicts{target="next"} > 0
        for: 1h
        labels: {severity: info}
        annotations:
          summary: The readiness of {{ $value }} clusters cannot be renewed. The page /readiness says why.
      - alert: SlipwayQueueBacklog
        expr: slipway_queue_depth > 200
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The {{ $labels.queue }} queue holds {{ $value }} items.
      - alert: SlipwayOutsideCallsFailing
        expr: |
          sum without (outcome) (rate(slipway_outside_call_duration_seconds_count{outcome=~"denied|throttled|server-error|no-answer"}[10m]))
            / sum without (outcome) (rate(slipway_outside_call_duration_seconds_count[10m])) > 0.25
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the calls to {{ $labels.target }} fail."
      - alert: SlipwayNotificationsLate
        expr: slipway_oldest_notification_age_seconds > 900
        labels: {severity: warning}
        annotations:
          summary: A notification has waited {{ $value | humanizeDuration }}. The page /notifications says why.
      - alert: SlipwayNotificationsLost
        expr: slipway_undelivered_notifications{state="failed"} > slipway_undelivered_notifications{state="failed"} offset 1h
        labels: {severity: warning}
        annotations:
          summary: Slipway gave up on a notification in the last hour.
      - alert: SlipwayConfigRefused
        expr: slipway_config_last_reload_successful == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The config file is refused, so its changes are not in force and a restart would fail. The log says why.
      - alert: SlipwayRestartNeeded
        expr: slipway_config_keys_needing_restart > 0
        for: 1h
        labels: {severity: info}
        annotations:
          summary: "{{ $value }} changed keys of the config file take effect only at a restart."
