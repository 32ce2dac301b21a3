groups:
  - name: moorage
    rules:
      - alert: MoorageNotReady
        expr: moorage_ready == 0
        for: 2m
      - alert: MoorageFailingCalls
        expr: sum by (verb) (rate(moorage_request_duration_seconds_count{outcome="error"}[5m])) > 0
        for: 5m
      - alert: MoorageNeverCalled
        expr: max(moorage_last_called_timestamp_seconds{verb="filter"}) == 0
        for: 1h
      - alert: MoorageSlowFilter
        expr: histogram_quantile(0.99, sum by (le) (rate(moorage_request_duration_seconds_bucket{verb="filter"}[5m]))) > 0.25
        for: 10m
      - alert: MooragePluginFailing
        expr: sum by (plugin) (rate(moorage_plugin_failures_total[5m])) > 0
        for: 5m
      - alert: MoorageBadConfiguration
        expr: moorage_config_valid == 0
        for: 5m
      - alert: MoorageHoldsStuck
        expr: min_over_time(moorage_holds[5m]) > 20
      - alert: MoorageGangPartial
        expr: moorage_gangs{phase="Partial"} > 0
        for: 5m
