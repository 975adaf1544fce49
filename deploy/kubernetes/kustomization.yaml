# Agents and workers beside a Kafka cluster that you already have. See docs/deployment.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: driftsieve

# Where you pushed the images that you built.
images:
  - name: driftsieve
    newName: registry.example/driftsieve
    newTag: 0.1.0-cpu
  - name: driftsieve-cuda
    newName: registry.example/driftsieve
    newTag: 0.1.0-cuda

replicas:
  - name: driftsieve-agent
    count: 2
  - name: driftsieve-verifier
    count: 1
  - name: driftsieve-verifier-gpu
    count: 0

resources:
  - agent.yaml
  - verifier.yaml
  - verifier-gpu.yaml
  # With the Prometheus Operator:
  # - pod-monitor.yaml

# Its name ends in a hash of the file, so a change of settings restarts the pods.
configMapGenerator:
  - name: driftsieve
    files: [driftsieve.toml]

patches:
  - path: every-pod.yaml
    target:
      kind: Deployment

labels:
  - pairs:
      app.kubernetes.io/name: driftsieve
    includeSelectors: true
