# Add the rules and the job to your own configuration. See docs/operate/monitoring.md.
rule_files:
  - rules.yml

scrape_configs:
  - job_name: tickwork
    scrape_interval: 15s
    authorization:
      # Holds the value of TICKWORK_METRICS_TOKEN.
      credentials_file: tickwork.token
    static_configs:
      # Every web node.
      - targets: ["127.0.0.1:8000"]
