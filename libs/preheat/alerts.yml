# Rules for Prometheus, over the metrics of nestjs-preheat.
groups:
  - name: preheat
    rules:
      - alert: PreheatFeedBehind
        expr: max by (job, instance) (preheat_feed_lag_seconds) > 5
        for: 30s
        labels: { severity: page }
        annotations:
          summary: '{{ $labels.instance }} has not heard from Postgres for {{ $value | humanizeDuration }}, so its answers are marked stale.'
          description: Restore Postgres. Do not restart instances, since a new one cannot start without it. If only the feed is behind, as with a full pooler, give it a direct connection (feed.url).

      - alert: PreheatRefusingReads
        expr: >
          sum by (job) (rate(preheat_reads_total{result="unavailable"}[2m]))
          / sum by (job) (rate(preheat_reads_total[2m])) > 0.01
        for: 2m
        labels: { severity: page }
        annotations:
          summary: '{{ $value | humanizePercentage }} of reads get a 503.'
          description: Cancel any running sale warm-up, and find the slow query. Raise database.concurrency only if Postgres has room.

      - alert: PreheatTriggerMissing
        expr: max by (job) (preheat_missing_triggers) > 0
        for: 1m
        labels: { severity: page }
        annotations:
          summary: A trigger is missing or disabled, so its caches read everything from Postgres.
          description: Answers are fresh but slower, and new instances refuse to start. Run the SQL that the doctor prints with --sql.

      - alert: PreheatMissedChanges
        expr: sum by (job, cache) (increase(preheat_missed_changes_total[15m])) > 0
        labels: { severity: ticket }
        annotations:
          summary: 'Cache {{ $labels.cache }} held a value whose change no trigger announced.'
          description: Users got an old value until a refresh healed it. Invalidate the cache, and see that its watches cover all that its loader reads.

      - alert: PreheatRedisDown
        expr: min by (job) (preheat_redis_up) == 0
        for: 2m
        labels: { severity: ticket }
        annotations:
          summary: Redis is out of reach, so each instance loads for itself.
          description: Answers are as fresh as ever. Restore Redis, empty or from any copy. Nothing needs flushing.

      - alert: PreheatPostgresBreakerOpen
        expr: max by (job, instance) (preheat_breaker_open{store="postgres"}) == 1
        for: 1m
        labels: { severity: page }
        annotations:
          summary: 'Loads on {{ $labels.instance }} keep failing or timing out.'
          description: Users get stale answers or 503s. Restore Postgres. Do not restart instances, since a new one cannot start without it.

      - alert: PreheatNotReady
        expr: min by (job, instance) (preheat_ready) == 0
        for: 5m
        labels: { severity: ticket }
        annotations:
          summary: '{{ $labels.instance }} has not finished its warm-up.'
          description: The other instances take its traffic. Read the body of its readiness probe, and its log.

      # Only for caches that count their reads, and so are meant to be warm.
      - alert: PreheatLowHitRatio
        expr: >
          sum by (job, cache) (rate(preheat_reads_total{result=~"database|bypassed"}[10m]))
          / sum by (job, cache) (rate(preheat_reads_total[10m])) > 0.2
          and sum by (job, cache) (rate(preheat_reads_total[10m])) > 10
          and max by (job, cache) (preheat_coverage_ratio)
        for: 15m
        labels: { severity: ticket }
        annotations:
          summary: '{{ $value | humanizePercentage }} of the reads of cache {{ $labels.cache }} go to Postgres.'
          description: With many evictions, raise the memory cap. With many changes in the feed, look for a job that rewrites rows.

      - alert: PreheatRefreshFailing
        expr: sum by (job, cache) (rate(preheat_refreshed_keys_total{result="failed"}[10m])) > 0
        for: 15m
        labels: { severity: ticket }
        annotations:
          summary: 'Refreshes of cache {{ $labels.cache }} keep failing.'
          description: Hits go on as usual. The log names the cache and the error.

      - alert: PreheatSwitchedOff
        expr: max by (job, cache) (preheat_switched_off) == 1
        for: 1h
        labels: { severity: ticket }
        annotations:
          summary: 'Cache {{ $labels.cache }} is still switched off.'
          description: Postgres gets all of its reads. Switch it on in the dashboard once that is no longer needed.

      - alert: PreheatMethodUncached
        expr: max by (job, method, reason) (preheat_method_uncached) == 1
        for: 15m
        labels: { severity: ticket }
        annotations:
          summary: '{{ $labels.method }} runs uncached, because {{ $labels.reason }}'
          description: Its answers are right, but Postgres gets each call.

      - alert: PreheatQueryDiffers
        expr: sum by (job) (increase(preheat_query_differences_total[15m])) > 0
        labels: { severity: ticket }
        annotations:
          summary: While only observing, the cache would have given other rows than Postgres did.
          description: No user got them. The dashboard names the statement. List its tables under queries.except before you turn caching on.
