# For ../compose.yaml. A service's name resolves to all of its replicas.
global:
  scrape_interval: 5s
  evaluation_interval: 5s

rule_files: [rules.yml]

scrape_configs:
  - job_name: driftsieve-agent
    dns_sd_configs: [{ names: [agent], type: A, port: 9471, refresh_interval: 5s }]
  - job_name: driftsieve-verifier
    dns_sd_configs: [{ names: [verifier], type: A, port: 9472, refresh_interval: 5s }]
  - job_name: driftsieve-drill
    scrape_interval: 2s
    dns_sd_configs: [{ names: [drill], type: A, port: 9473, refresh_interval: 5s }]
