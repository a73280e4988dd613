# Prometheus alert rules for feedd. `feedd status` shows the cause and the way out of each.
groups:
  - name: feedd
    rules:
      - alert: FeeddDown
        expr: up{job="feedd"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "feedd at {{ $labels.instance }} does not answer"
      - alert: FeeddStopped
        expr: feedd_table_state{state="stopped"} == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.table }} has an error that no retry cures"
      - alert: FeeddRetrying
        expr: feedd_table_state{state="retrying"} == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.table }} has had no owner, or been unable to reach a catalog, a store or a destination, for ten minutes"
      - alert: FeeddPositionAtRisk
        expr: feedd_reader_state{state="at_risk"} == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.reader }} of {{ $labels.table }} may lose its position, blocks its stream, or is a copy that differs from the table"
      - alert: FeeddPositionAboutToExpire
        # Where retention itself is under six hours, a healthy reader has less than that too.
        expr: feedd_reader_expires_in_seconds < 6 * 3600 unless on (instance, table, reader) feedd_reader_state{state="ok"}
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.reader }} of {{ $labels.table }} may lose its position within six hours"
      - alert: FeeddStepHeld
        expr: feedd_table_held_steps > 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.table }} has a large step that waits for feedd release or feedd skip"
      - alert: FeeddStreamHeld
        # A consumer that is only slow frees the stream now and then, so this goes by the share of time.
        expr: avg_over_time(feedd_reader_holds_stream[10m]) > 0.9
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.reader }} holds the stream of {{ $labels.table }}, so its other consumers wait too"
      - alert: FeeddLagging
        expr: feedd_reader_lag_seconds{reader!="subscribers"} > 900
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.reader }} of {{ $labels.table }} is more than 15 minutes behind"
      - alert: FeeddCatalogSilent
        # Raise this where poll is longer than a few minutes.
        expr: time() - feedd_table_polled_timestamp_seconds > 600
        labels: {severity: warning}
        annotations:
          summary: "The catalog of {{ $labels.table }} has not answered for ten minutes"
      - alert: FeeddProblems
        expr: feedd_problems > 0
        for: 10m
        labels: {severity: info}
        annotations:
          summary: "The checkpoints or the lease are out of reach, a pattern or a stream's consumers cannot be listed, or a table has gone or is left out"
