global:
  scrape_interval: 15s
  scrape_timeout: 15s
  evaluation_interval: 15s

rule_files: [rules.yml]

alerting:
  alertmanagers:
    - static_configs:
        - targets: ["alertmanager:9093"]

scrape_configs:
  # Every API replica gives the whole fleet, so scrape one address in front of them all.
  - job_name: storeywatch
    authorization:
      credentials_file: /run/storeywatch/token
    static_configs:
      - targets: ["api:8000"]
