# For the Prometheus Operator. scrape.yml does the same for a Prometheus without it.
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: driftsieve
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: driftsieve
  podMetricsEndpoints:
    - port: metrics
      interval: 15s
      relabelings:
        # The rules know the jobs driftsieve-agent and driftsieve-verifier.
        - sourceLabels: [__meta_kubernetes_pod_label_app_kubernetes_io_component]
          targetLabel: job
          replacement: driftsieve-$1
