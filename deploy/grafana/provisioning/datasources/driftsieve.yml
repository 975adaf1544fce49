apiVersion: 1
datasources:
  - name: Prometheus
    uid: driftsieve-prometheus
    type: prometheus
    access: proxy
    url: $PROMETHEUS_URL
    isDefault: true
    jsonData:
      # The scrape interval, from which Grafana chooses the windows of rates.
      timeInterval: 5s
