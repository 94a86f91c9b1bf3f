apiVersion: 1

providers:
  - name: rdbkit
    folder: rdbkit
    type: file
    options:
      path: /etc/grafana/rdbkit
