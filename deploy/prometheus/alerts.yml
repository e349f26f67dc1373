groups:
  - name: memesift
    rules:
      - alert: MemesiftHasNoWorker
        expr: sum(memesift_worker_ready) == 0 or absent(memesift_worker_ready)
        for: 5m
        labels: { severity: page }
        annotations:
          summary: No worker is judging memes.
          action: Run `memesift doctor`, and read a worker's log. Messages wait in Kafka or the inbox meanwhile.

      - alert: MemesiftServerIsDown
        expr: max by (server) (memesift_server_up) == 0
        for: 2m
        labels: { severity: page }
        annotations:
          summary: No worker can use {{ $labels.server }}.
          action: >-
            It is down, read-only, or refuses our login. `memesift doctor` and a worker's log name the
            cause. The workers go on by themselves once it is back.

      - alert: MemesiftIsBehind
        expr: max(memesift_oldest_unjudged_seconds) > 300 or max(memesift_inbox_age_seconds) > 300
        for: 5m
        labels: { severity: page }
        annotations:
          summary: A message has waited over five minutes for its verdict.
          action: >-
            If outage retries are rising, a server is away: run `memesift doctor`. Otherwise see which
            step is slow. Add workers for `ocr`, and TorchServe replicas for `models`.

      - alert: MemesiftParkedMessagesWait
        expr: max by (kind) (memesift_parked_age_seconds) > 900
        for: 5m
        labels: { severity: ticket }
        annotations:
          summary: A parked message has waited over 15 minutes for its verdict.
          action: >-
            For `heavy`, long animations or screenshots arrive faster than they can be read, and fill
            Postgres meanwhile: add workers. For `address`, check the picture host.

      - alert: MemesiftVerdictsAreStuck
        expr: max(memesift_outbox_age_seconds) > 120
        for: 5m
        labels: { severity: page }
        annotations:
          summary: Verdicts are stored, and are not reaching Kafka.
          action: >-
            Check that Kafka is up and has disk, and that our login may write to memes.verdicts.
            The outbox keeps them in order until then.

      - alert: MemesiftWebhookIsBehind
        expr: max by (webhook) (memesift_webhook_age_seconds) > 300
        for: 5m
        labels: { severity: page }
        annotations:
          summary: A verdict has waited over five minutes for webhook {{ $labels.webhook }}.
          action: >-
            The subscriber is down, slow, or refuses a verdict. `memesift webhooks list` gives the
            cause. Postgres keeps the feed for it meanwhile, so remove a webhook that is gone for good.

      - alert: MemesiftRejectsMany
        expr: |
          sum(rate(memesift_rejections_total[15m])) > 0.05 * sum(rate(memesift_messages_total[15m]))
          and sum(increase(memesift_rejections_total[15m])) > 20
        for: 10m
        labels: { severity: ticket }
        annotations:
          summary: Over one message in twenty cannot be read.
          action: >-
            `memesift dead` gives the causes. Mend the producer or the picture host, then run
            `memesift dead replay`.

      - alert: MemesiftFlagsJumped
        expr: |
          (
            sum(rate(memesift_verdicts_total{status="ok", action!="allow"}[30m]))
            / sum(rate(memesift_verdicts_total{status="ok"}[30m]))
            > 0.02 + 3 * sum(rate(memesift_verdicts_total{status="ok", action!="allow"}[1d] offset 1h))
            / sum(rate(memesift_verdicts_total{status="ok"}[1d] offset 1h))
          ) and sum(increase(memesift_verdicts_total{status="ok"}[30m])) > 100
        for: 10m
        labels: { severity: ticket }
        annotations:
          summary: Over three times the usual share of memes is flagged.
          action: >-
            Look at the console's trends for a wave, which one decision settles. If it began with a
            change, run `memesift policy rollback` or `memesift models rollback`, then `rescore`.

      # A rule's counter appears with its first capped removal, which `increase` alone would miss.
      - alert: MemesiftRemovalCapReached
        expr: |
          sum by (rule) (increase(memesift_removals_capped_total[1h])) > 0
          or sum by (rule) (memesift_removals_capped_total unless memesift_removals_capped_total offset 1h)
        labels: { severity: page }
        annotations:
          summary: A rule has met its daily cap, and now sends to review.
          action: >-
            Filter the queue by `removal_cap`. If the rule is wrong, roll the policy back and rescore.
            If it is right, raise its `daily_cap`.

      - alert: MemesiftRetrainFailed
        expr: max(memesift_last_retrain_timestamp_seconds{outcome="failed"})
        labels: { severity: ticket }
        annotations:
          summary: The last retrain could not run. The live bundle goes on serving.
          action: Run `memesift retrain`, which names the cause. A refusal by the gate is no failure.
