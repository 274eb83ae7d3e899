# Example rules for Prometheus. docs/operations.md says what to do when each one fires.
groups:
  - name: preheat
    rules:
      - alert: PreheatFeedBehind
        expr: max by (job, instance) (preheat_feed_lag_seconds) > 5
        for: 30s
        labels: { severity: page }
        annotations:
          summary: '{{ $labels.instance }} has not heard from Postgres for {{ $value | humanizeDuration }}, so its answers are marked stale.'

      - alert: PreheatRefusingReads
        expr: >
          sum by (job) (rate(preheat_reads_total{result="unavailable"}[2m]))
          / sum by (job) (rate(preheat_reads_total[2m])) > 0.01
        for: 2m
        labels: { severity: page }
        annotations:
          summary: '{{ $value | humanizePercentage }} of reads get a 503.'

      - alert: PreheatTriggerMissing
        expr: max by (job) (preheat_missing_triggers) > 0
        for: 1m
        labels: { severity: page }
        annotations:
          summary: A trigger is missing or disabled, so its caches read everything from Postgres.

      - alert: PreheatMissedChanges
        expr: sum by (job, cache) (increase(preheat_missed_changes_total[15m])) > 0
        labels: { severity: ticket }
        annotations:
          summary: 'Cache {{ $labels.cache }} held a value whose change no trigger announced.'

      - alert: PreheatRedisDown
        expr: min by (job) (preheat_redis_up) == 0
        for: 2m
        labels: { severity: ticket }
        annotations:
          summary: Redis is out of reach, so each instance loads for itself.

      - alert: PreheatPostgresBreakerOpen
        expr: max by (job, instance) (preheat_breaker_open{store="postgres"}) == 1
        for: 1m
        labels: { severity: page }
        annotations:
          summary: 'Loads on {{ $labels.instance }} keep failing or timing out.'

      - alert: PreheatNotReady
        expr: min by (job, instance) (preheat_ready) == 0
        for: 5m
        labels: { severity: ticket }
        annotations:
          summary: '{{ $labels.instance }} has not finished its warm-up.'

      # Only for caches that count their reads, and so are meant to be warm.
      - alert: PreheatLowHitRatio
        expr: >
          sum by (job, cache) (rate(preheat_reads_total{result="database"}[10m]))
          / sum by (job, cache) (rate(preheat_reads_total[10m])) > 0.2
          and sum by (job, cache) (rate(preheat_reads_total[10m])) > 10
          and max by (job, cache) (preheat_coverage_ratio)
        for: 15m
        labels: { severity: ticket }
        annotations:
          summary: '{{ $value | humanizePercentage }} of the reads of cache {{ $labels.cache }} go to Postgres.'

      - alert: PreheatRefreshFailing
        expr: sum by (job, cache) (rate(preheat_refreshed_keys_total{result="failed"}[10m])) > 0
        for: 15m
        labels: { severity: ticket }
        annotations:
          summary: 'Refreshes of cache {{ $labels.cache }} keep failing.'
