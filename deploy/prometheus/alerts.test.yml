# promtool test rules alerts.test.yml
rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  - name: a healthy service, with a server that restarts, raises nothing
    interval: 1m
    input_series:
      - { series: 'up{job="c3bandit", instance="a"}', values: 1x90 }
      - { series: 'c3bandit_redis_up{instance="a"}', values: 1x90 }
      - { series: 'c3bandit_redis_used_memory_bytes{instance="a"}', values: 1000x90 }
      - { series: 'c3bandit_redis_max_memory_bytes{instance="a"}', values: 0x90 }
      - { series: 'c3bandit_unrecorded_decisions_total{model="shop"}', values: 0x70 3x20 }
      - { series: 'c3bandit_requests_total{status="200"}', values: 0+600x80 0+600x10 }
      - { series: 'c3bandit_requests_total{status="503"}', values: 0+1x90 }
      - { series: 'c3bandit_request_duration_seconds_bucket{route="/recommend", le="0.001"}', values: 0+600x90 }
      - { series: 'c3bandit_request_duration_seconds_bucket{route="/recommend", le="+Inf"}', values: 0+600x90 }
      - { series: 'c3bandit_worker_lag_seconds{instance="a"}', values: 0.05x90 }
      - { series: 'c3bandit_model_decisions_total{model="shop"}', values: 0+600x90 }
      - { series: 'c3bandit_model_feedback_total{model="shop"}', values: 0+60x90 }
      - { series: 'c3bandit_feedback_total{model="shop"}', values: 0+60x90 }
      - { series: 'c3bandit_refusals_total{route="/feedback"}', values: 0+1x90 }
      - { series: 'c3bandit_model_lift{model="shop", measure="reward", bound="low"}', values: -0.1x90 }
      - { series: 'c3bandit_model_lift{model="shop", measure="reward", bound="high"}', values: 0.1x90 }
      # 300 decisions in 15 minutes are too few to alarm, also when two servers report them.
      - { series: 'c3bandit_model_decisions_total{model="quiet", instance="a"}', values: 0+20x90 }
      - { series: 'c3bandit_model_decisions_total{model="quiet", instance="b"}', values: 0+20x90 }
      - { series: 'c3bandit_model_feedback_total{model="quiet", instance="a"}', values: 0x90 }
    promql_expr_test:
      - { expr: 'count_over_time(ALERTS{alertstate="firing"}[90m])', eval_time: 90m, exp_samples: [] }

  - name: each fault raises its alert
    interval: 1m
    input_series:
      - { series: 'up{job="c3bandit", instance="b"}', values: 0x90 }
      - { series: 'c3bandit_redis_up{instance="a"}', values: 0x90 }
      - { series: 'c3bandit_redis_used_memory_bytes{instance="a"}', values: 950x90 }
      - { series: 'c3bandit_redis_max_memory_bytes{instance="a"}', values: 1000x90 }
      - { series: 'c3bandit_unrecorded_decisions_total{model="shop"}', values: 0+5x90 }
      - { series: 'c3bandit_requests_total{status="200"}', values: 0+600x90 }
      - { series: 'c3bandit_requests_total{status="503"}', values: 0+20x90 }
      - { series: 'c3bandit_request_duration_seconds_bucket{route="/recommend", le="0.1"}', values: 0+500x90 }
      - { series: 'c3bandit_request_duration_seconds_bucket{route="/recommend", le="1.0"}', values: 0+600x90 }
      - { series: 'c3bandit_request_duration_seconds_bucket{route="/recommend", le="+Inf"}', values: 0+600x90 }
      - { series: 'c3bandit_worker_lag_seconds{instance="a"}', values: 0+60x90 }
      - { series: 'c3bandit_model_decisions_total{model="shop", instance="a"}', values: 0+600x90 }
      - { series: 'c3bandit_model_decisions_total{model="shop", instance="c"}', values: 0+600x90 }
      - { series: 'c3bandit_model_feedback_total{model="shop", instance="a"}', values: 0+60x60 3600x30 }
      - { series: 'c3bandit_refusals_total{route="/feedback/batch"}', values: 0+60x90 }
      - { series: 'c3bandit_model_problem{model="shop", problem="one_sided", instance="a"}', values: 1x90 }
      - { series: 'c3bandit_diverged_copies{instance="a"}', values: 1x90 }
      - { series: 'c3bandit_model_lift{model="shop", measure="reward", bound="high"}', values: -0.01x90 }
    promql_expr_test:
      - expr: count by (alertname, model, instance) (ALERTS{alertstate="firing"})
        eval_time: 90m
        exp_samples:
          - { labels: '{alertname="C3banditDown", instance="b"}', value: 1 }
          - { labels: '{alertname="C3banditRedisDown", instance="a"}', value: 1 }
          - { labels: '{alertname="C3banditRedisNearlyFull"}', value: 1 }
          - { labels: '{alertname="C3banditDecisionsUnrecorded", model="shop"}', value: 1 }
          - { labels: '{alertname="C3banditErrors"}', value: 1 }
          - { labels: '{alertname="C3banditSlow"}', value: 1 }
          - { labels: '{alertname="C3banditWorkerBehind", instance="a"}', value: 1 }
          - { labels: '{alertname="C3banditWorkersDiffer", instance="a"}', value: 1 }
          - { labels: '{alertname="C3banditFeedbackStopped", model="shop"}', value: 1 }
          - { labels: '{alertname="C3banditModelProblem", model="shop"}', value: 1 }
          - { labels: '{alertname="C3banditFeedbackRefused"}', value: 1 }
          - { labels: '{alertname="C3banditWorseThanBaseline", model="shop"}', value: 1 }
    alert_rule_test:
      - { alertname: C3banditFeedbackStopped, eval_time: 70m, exp_alerts: [] }
      - alertname: C3banditFeedbackStopped
        eval_time: 85m
        exp_alerts:
          - exp_labels: { model: shop, severity: critical }
            exp_annotations: { summary: shop makes decisions and gets no feedback. }
