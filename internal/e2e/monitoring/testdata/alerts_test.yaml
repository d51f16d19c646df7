# For promtool test rules. Each alert is quiet for 90 minutes, and fires 90 minutes later.
rule_files: [../../../../docs/alerts.yaml]
tests:
  - interval: 1m
    input_series:
      - {series: 'up{job="slipway"}', values: 1+0x90 0+0x89}
    alert_rule_test:
      - {eval_time: 90m, alertname: SlipwayDown}
      - eval_time: 180m
        alertname: SlipwayDown
        exp_alerts:
          - exp_labels: {severity: critical, job: slipway}
            exp_annotations: {summary: "Slipway cannot be scraped. While it is down, no upgrade takes its next step."}
  - interval: 1m
    input_series:
      - {series: 'slipway_stalled_upgrades{phase="workers"}', values: 0+0x90 2+0x89}
    alert_rule_test:
      - {eval_time: 90m, alertname: SlipwayUpgradeStalled}
      - eval_time: 180m
        alertname: SlipwayUpgradeStalled
        exp_alerts:
          - exp_labels: {severity: warning, phase: workers}
            exp_annotations: {summary: "2 upgrades make no progress in the phase workers."}
  - interval: 1m
    input_series:
      - {series: 'slipway_upgrades{state="needs-attention"}', values: 2+0x90 3+0x89}
      - {series: 'slipway_stalled_upgrades{phase="workers"}', values: 2+0x90 2+0x89}
    alert_rule_test:
      - {eval_time: 90m, alertname: SlipwayUpgradeNeedsAttention}
      - eval_time: 180m
        alertname: SlipwayUpgradeNeedsAttention
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "An upgrade has stopped, and waits for a person."}
  - interval: 1m
    input_series:
      - {series: 'slipway_rollouts{state="needs-attention"}', values: 0+0x90 2+0x89}
    alert_rule_test:
      - {eval_time: 90m, alertname: SlipwayRolloutHalted}
      - eval_time: 180m
        alertname: SlipwayRolloutHalted
        exp_alerts:
          - exp_labels: {severity: warning, state: needs-attention}
            exp_annotations: {summary: "2 rollouts have halted."}
  - interval: 1m
    input_series:
      - {series: 'slipway_clusters{kind="capi",state="unreachable"}', values: 0+0x90 2+0x89}
      - {series: 'slipway_clusters{kind="eks",state="unreachable"}', values: 0+0x90 1+0x89}
    alert_rule_test:
      - {eval_time: 90m, alertname: SlipwayClustersUnreachable}
      - eval_time: 180m
        alertname: SlipwayClustersUnreachable
        exp_alerts:
          - exp_labels: {severity: warning, state: unreachable}
            exp_annotations: {summary: "3 clusters do not answer."}
  - interval: 1m
    input_series:
      - {series: 'slipway_clusters{kind="capi",state="missing"}', values: 0+0x90 2+0x89}
    alert_rule_test:
      - {eval_time: 90m, alertname: SlipwayClustersMissing}
      - eval_time: 180m
        alertname: SlipwayClustersMissing
        exp_alerts:
          - exp_labels: {severity: warning, state: missing}
            exp_annotations: {summary: "2 clusters have lost their Cluster object."}
  - interval: 1m
    input_series:
      - {series: 'slipway_oldest_check_age_seconds', values: 300+0x90 600+0x89}
      - {series: 'slipway_check_interval_seconds', values: 60+0x90 60+0x89}
    alert_rule_test:
      - {eval_time: 90m, alertname: SlipwayChecksLate}
      - eval_time: 180m
        alertname: SlipwayChecksLate
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "A cluster was last checked 10m 0s ago, so its pages are out of date."}
  - interval: 1m
    input_series:
      - {series: 'slipway_queue_depth{queue="check"}', values: 200+0x90 201+0x89}
    alert_rule_test:
      - {eval_time: 90m, alertname: SlipwayQueueBacklog}
      - eval_time: 180m
        alertname: SlipwayQueueBacklog
        exp_alerts:
          - exp_labels: {severity: warning, queue: check}
            exp_annotations: {summary: "The check queue holds 201 items."}
  - interval: 1m
    input_series:
      - {series: 'slipway_outside_call_duration_seconds_count{target="aws",outcome="ok"}', values: 0+60x180}
      - {series: 'slipway_outside_call_duration_seconds_count{target="aws",outcome="denied"}', values: 0+0x90 60+60x89}
    alert_rule_test:
      - {eval_time: 90m, alertname: SlipwayOutsideCallsFailing}
      - eval_time: 180m
        alertname: SlipwayOutsideCallsFailing
        exp_alerts:
          - exp_labels: {severity: warning, target: aws}
            exp_annotations: {summary: "50% of the calls to aws fail."}
  - interval: 1m
    input_series:
      - {series: 'slipway_oldest_notification_age_seconds', values: 900+0x90 1200+0x89}
    alert_rule_test:
      - {eval_time: 90m, alertname: SlipwayNotificationsLate}
      - eval_time: 180m
        alertname: SlipwayNotificationsLate
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "A notification has waited 20m 0s. The page /notifications says why."}
  - interval: 1m
    input_series:
      - {series: 'slipway_undelivered_notifications{state="failed"}', values: 4+0x150 5+0x29}
    alert_rule_test:
      - {eval_time: 90m, alertname: SlipwayNotificationsLost}
      - eval_time: 180m
        alertname: SlipwayNotificationsLost
        exp_alerts:
          - exp_labels: {severity: warning, state: failed}
            exp_annotations: {summary: "Slipway gave up on a notification in the last hour."}
  - interval: 1m
    input_series:
      - {series: 'slipway_config_last_reload_successful', values: 1+0x90 0+0x89}
    alert_rule_test:
      - {eval_time: 90m, alertname: SlipwayConfigRefused}
      - eval_time: 180m
        alertname: SlipwayConfigRefused
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "The config file is refused, so its changes are not in force and a restart would fail. The log says why."}
  - interval: 1m
    input_series:
      - {series: 'slipway_config_keys_needing_restart', values: 0+0x90 2+0x89}
    alert_rule_test:
      - {eval_time: 90m, alertname: SlipwayRestartNeeded}
      - eval_time: 180m
        alertname: SlipwayRestartNeeded
        exp_alerts:
          - exp_labels: {severity: info}
            exp_annotations: {summary: "2 changed keys of the config file take effect only at a restart."}
  - interval: 1m
    input_series:
      - {series: 'slipway_readiness_old_verdicts{target="next"}', values: 0+0x60 3+0x119}
      - {series: 'slipway_readiness_old_verdicts{target="v1.35"}', values: 3+0x180}
    alert_rule_test:
      - {eval_time: 90m, alertname: SlipwayVerdictsOld}
      - eval_time: 180m
        alertname: SlipwayVerdictsOld
        exp_alerts:
          - exp_labels: {severity: info, target: next}
            exp_annotations: {summary: "The readiness of 3 clusters cannot be renewed. The page /readiness says why."}
