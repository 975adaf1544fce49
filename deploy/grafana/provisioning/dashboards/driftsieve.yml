apiVersion: 1
providers:
  - name: driftsieve
    type: file
    options:
      path: /etc/grafana/dashboards
