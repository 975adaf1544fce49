# For an agent, a worker and a drill that run on this machine. See docs/monitoring.md.
global:
  scrape_interval: 5s
  evaluation_interval: 5s

rule_files: [rules.yml]

scrape_configs:
  - job_name: driftsieve-agent
    static_configs: [{ targets: ["127.0.0.1:9471"] }]
  - job_name: driftsieve-verifier
    static_configs: [{ targets: ["127.0.0.1:9472"] }]
  # It is up only during a drill, and raises no alert when it is down.
  - job_name: driftsieve-drill
    scrape_interval: 2s
    static_configs: [{ targets: ["127.0.0.1:9473"] }]
