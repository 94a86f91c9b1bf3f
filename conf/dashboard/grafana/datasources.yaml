apiVersion: 1

datasources:
  - name: InfluxDB
    uid: rdbkit-influxdb
    type: influxdb
    access: proxy
    url: http://influxdb:8086
    isDefault: true
    jsonData:
      dbName: redis_rdb_cli
      timeInterval: 5s

  - name: Prometheus
    uid: rdbkit-prometheus
    type: prometheus
    access: proxy
    url: http://prometheus:9090
    jsonData:
      timeInterval: 5s
