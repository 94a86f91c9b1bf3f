# InfluxDB, Prometheus and Grafana for rdbkit's metrics: run `docker compose up -d` in this folder.
# Every port is published on loopback only.
services:
  influxdb:
    image: influxdb:1.8
    ports:
      - 127.0.0.1:8086:8086
    environment:
      INFLUXDB_REPORTING_DISABLED: "true"
    volumes:
      - ./influxdb.iql:/docker-entrypoint-initdb.d/rdbkit.iql:ro
      - influxdb:/var/lib/influxdb
    restart: unless-stopped

  prometheus:
    image: prom/prometheus:v2.53.4
    ports:
      - 127.0.0.1:9090:9090
    extra_hosts:
      - host.docker.internal:host-gateway
    volumes:
      - ./prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - prometheus:/prometheus
    restart: unless-stopped

  grafana:
    image: grafana/grafana:11.6.0
    ports:
      - 127.0.0.1:3000:3000
    environment:
      GF_ANALYTICS_REPORTING_ENABLED: "false"
    volumes:
      - ./grafana/datasources.yaml:/etc/grafana/provisioning/datasources/rdbkit.yaml:ro
      - ./grafana/dashboards.yaml:/etc/grafana/provisioning/dashboards/rdbkit.yaml:ro
      - ./grafana/dashboards:/etc/grafana/rdbkit:ro
      - grafana:/var/lib/grafana
    restart: unless-stopped

volumes:
  influxdb:
  prometheus:
  grafana:
