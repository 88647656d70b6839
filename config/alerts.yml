# Example Prometheus rules for `lagtop serve`. The findings already wait out deploys and commit intervals,
# so these need no thresholds on lag.
groups:
  - name: lagtop
    rules:
      - alert: KafkaConsumerGroupCritical
        expr: lagtop_group_finding{severity="critical"} == 1
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.group }}: {{ $labels.finding }}"
          description: Open the group in lagtop for the evidence and the next step.

      - alert: KafkaConsumerGroupWarning
        expr: lagtop_group_finding{severity="warning"} == 1
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.group }}: {{ $labels.finding }}"

      # A bound from your own service level, for groups that keep up but are too slow.
      - alert: KafkaConsumerGroupFarBehind
        expr: lagtop_group_behind_seconds > 900 and on (job, instance, group) lagtop_group_members > 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.group }} is {{ $value | humanizeDuration }} behind"

      # Silence from the other rules means nothing while this one fires.
      - alert: LagtopBlind
        expr: lagtop_complete == 0 or lagtop_data_age_seconds > 60 or absent(lagtop_complete)
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: lagtop cannot read all of the cluster
