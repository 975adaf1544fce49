# To merge into the settings of a Prometheus that may list and watch pods in the namespace.
rule_files:
  - /etc/driftsieve/rules.yml

scrape_configs:
  - job_name: driftsieve
    scrape_interval: 15s
    kubernetes_sd_configs:
      - role: pod
        namespaces:
          names: [driftsieve]
        selectors:
          - role: pod
            label: app.kubernetes.io/name=driftsieve
            field: status.phase=Running
    relabel_configs:
      - source_labels: [__meta_kubernetes_pod_container_port_name]
        regex: metrics
        action: keep
      # The rules know the jobs driftsieve-agent and driftsieve-verifier.
      - source_labels: [__meta_kubernetes_pod_label_app_kubernetes_io_component]
        target_label: job
        replacement: driftsieve-$1
      - source_labels: [__meta_kubernetes_namespace]
        target_label: namespace
      - source_labels: [__meta_kubernetes_pod_name]
        target_label: pod
