# Every server reports the same c3bandit_model_* series, so those take max; the others take sum.
groups:
  - name: c3bandit
    rules:
      - alert: C3banditDown
        expr: up{job="c3bandit"} == 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} does not answer scrapes."

      - alert: C3banditRedisDown
        expr: c3bandit_redis_up == 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} cannot reach Redis, so it records and learns nothing."

      - alert: C3banditRedisNearlyFull
        expr: max(c3bandit_redis_used_memory_bytes / (c3bandit_redis_max_memory_bytes > 0)) > 0.9
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: Redis, or one of its shards, uses over 90% of its maxmemory.

      - alert: C3banditDecisionsUnrecorded
        expr: sum by (model) (rate(c3bandit_unrecorded_decisions_total[5m])) > 0
        for: 10m
        labels: { severity: critical }
        annotations:
          summary: "Redis is not storing decisions of {{ $labels.model }}."

      - alert: C3banditErrors
        expr: sum(rate(c3bandit_requests_total{status=~"5.."}[5m])) / sum(rate(c3bandit_requests_total[5m])) > 0.01
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: Over 1% of requests fail or are shed.

      - alert: C3banditSlow
        expr: >-
          histogram_quantile(0.99, sum by (le) (rate(c3bandit_request_duration_seconds_bucket{route="/recommend"}[5m])))
          > 0.1
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: Over 1% of decisions take more than 100 ms.

      - alert: C3banditWorkerBehind
        expr: c3bandit_worker_lag_seconds > 1
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} decides on a stale copy of a model."

      - alert: C3banditWorkersDiffer
        expr: c3bandit_diverged_copies > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} has learned otherwise than another server from the same log."

      - alert: C3banditFeedbackStopped
        expr: >-
          max by (model) (increase(c3bandit_model_decisions_total[15m])) > 500
          and max by (model) (increase(c3bandit_model_feedback_total[15m])) == 0
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.model }} makes decisions and gets no feedback."

      - alert: C3banditModelProblem
        expr: >-
          max by (model, problem)
          (c3bandit_model_problem{problem=~"one_sided|few_reports|few_successes|refused_decisions|damaged"})
        for: 10m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.model }} has the problem {{ $labels.problem }}; its dashboard page says more."

      - alert: C3banditFeedbackRefused
        expr: >-
          sum(rate(c3bandit_refusals_total{route=~"/feedback.*"}[15m]))
          > 0.05 * (sum(rate(c3bandit_feedback_total[15m])) or vector(0))
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: Much feedback is refused. If the code is unknown_decision, raise feedback_window_s.

      - alert: C3banditWorseThanBaseline
        expr: max by (model) (c3bandit_model_lift{measure="reward", bound="high"}) < 0
        for: 1h
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.model }} earns less than its baseline."
