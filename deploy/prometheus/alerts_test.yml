# promtool test rules alerts_test.yml. All is well for two hours, and then all goes wrong.
rule_files: [alerts.yml]
tests:
  - interval: 1m
    input_series:
      - { series: memesift_worker_ready, values: 1x120 0x60 }
      - { series: memesift_oldest_unjudged_seconds, values: 20x120 400x60 }
      - { series: 'memesift_parked_age_seconds{kind="heavy"}', values: 300x120 1000+60x60 }
      - { series: memesift_outbox_age_seconds, values: 1x120 200x60 }
      - { series: memesift_messages_total, values: 0+100x180 }
      - { series: 'memesift_rejections_total{code="fetch_failed"}', values: 0+2x120 240+20x60 }
      - { series: 'memesift_verdicts_total{status="ok", action="allow"}', values: 0+95x180 }
      - { series: 'memesift_verdicts_total{status="ok", action="review"}', values: 0+3x120 360+40x60 }
      - { series: 'memesift_removals_capped_total{rule="spam"}', values: _x150 1x30 }
      - { series: 'memesift_last_retrain_timestamp_seconds{outcome="refused"}', values: 9x120 stale }
      - { series: 'memesift_last_retrain_timestamp_seconds{outcome="failed"}', values: _x121 9x60 }
    promql_expr_test:
      - expr: ALERTS
        eval_time: 119m
        exp_samples: []
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 170m
        exp_samples:
          - { labels: '{alertname="MemesiftHasNoWorker"}', value: 1 }
          - { labels: '{alertname="MemesiftIsBehind"}', value: 1 }
          - { labels: '{alertname="MemesiftParkedMessagesWait"}', value: 1 }
          - { labels: '{alertname="MemesiftVerdictsAreStuck"}', value: 1 }
          - { labels: '{alertname="MemesiftRejectsMany"}', value: 1 }
          - { labels: '{alertname="MemesiftFlagsJumped"}', value: 1 }
          - { labels: '{alertname="MemesiftRemovalCapReached"}', value: 1 }
          - { labels: '{alertname="MemesiftRetrainFailed"}', value: 1 }

  # Kafka is away from minute 10 to 30, and Postgres from 40 to 60. Each blinks once after that.
  # The second worker never reaches Postgres, which alone is no cause for a page.
  - interval: 1m
    input_series:
      - { series: 'memesift_server_up{server="kafka", instance="a"}', values: 1x9 0x19 1x39 0 1x9 }
      - { series: 'memesift_server_up{server="postgres", instance="a"}', values: 1x39 0x19 1x9 0 1x9 }
      - { series: 'memesift_server_up{server="postgres", instance="b"}', values: 0x80 }
      - { series: 'memesift_worker_ready{instance="a"}', values: 1x9 0x19 1x9 0x19 1x9 0 1x9 }
    promql_expr_test:
      - expr: count by (alertname, server) (ALERTS{alertstate="firing"})
        eval_time: 13m
        exp_samples:
          - { labels: '{alertname="MemesiftServerIsDown", server="kafka"}', value: 1 }
      - expr: count by (alertname, server) (ALERTS{alertstate="firing"})
        eval_time: 50m
        exp_samples:
          - { labels: '{alertname="MemesiftServerIsDown", server="postgres"}', value: 1 }
          - { labels: '{alertname="MemesiftHasNoWorker"}', value: 1 }
      - expr: ALERTS{alertstate="firing"}
        eval_time: 70m
        exp_samples: []

  # Webhook 1 is down from minute 10 to 40. Webhook 2 only restarts, and catches up.
  - interval: 1m
    input_series:
      - { series: 'memesift_webhook_age_seconds{webhook="1"}', values: 0x9 60+60x29 0x20 }
      - { series: 'memesift_webhook_age_seconds{webhook="2"}', values: 0x14 60+60x6 0x40 }
      - { series: memesift_worker_ready, values: 1x60 }
    promql_expr_test:
      - expr: count by (alertname, webhook) (ALERTS{alertstate="firing"})
        eval_time: 21m
        exp_samples:
          - { labels: '{alertname="MemesiftWebhookIsBehind", webhook="1"}', value: 1 }
      - expr: ALERTS
        eval_time: 41m
        exp_samples: []

  # The topic is idle, and the messages that came over HTTP wait.
  - interval: 1m
    input_series:
      - { series: memesift_oldest_unjudged_seconds, values: 0x20 }
      - { series: memesift_inbox_age_seconds, values: 0+60x20 }
      - { series: memesift_worker_ready, values: 1x20 }
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 12m
        exp_samples:
          - { labels: '{alertname="MemesiftIsBehind"}', value: 1 }
