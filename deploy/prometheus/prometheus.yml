global:
  scrape_interval: 15s
  evaluation_interval: 1m
rule_files: [alerts.yml]
scrape_configs:
  - job_name: memesift
    dns_sd_configs:
      - { names: [worker, console], type: A, port: 9100 }
