apiVersion: 1
providers:
  - name: storeywatch
    folder: storeywatch
    type: file
    options: {path: /etc/grafana/dashboards}
