#!/bin/sh
# Prints the alert rules as a PrometheusRule, for the Prometheus Operator.
# Kustomize cannot put a plain file inside a resource, and a copy would fall out of step.
set -eu
cat <<END
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: driftsieve
  labels:
    app.kubernetes.io/name: driftsieve
spec:
END
sed 's/^/  /' "$(dirname "$0")/../prometheus/rules.yml"
