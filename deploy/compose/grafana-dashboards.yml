apiVersion: 1
providers:
  - name: driftnest
    options: {path: /etc/grafana/dashboards}
