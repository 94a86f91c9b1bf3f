global:
  scrape_interval: 5s

scrape_configs:
  - job_name: rdbkit
    static_configs:
      # Start the job with --metrics-listen on the host's address in Docker's bridge, usually 172.17.0.1:9121.
      - targets: ["host.docker.internal:9121"]
