apiVersion: apps/v1
kind: Deployment
metadata:
  name: driftsieve-agent
spec:
  # A monitor's agents must share one release and one set of settings. Records wait in Kafka.
  strategy:
    type: Recreate
  selector:
    matchLabels: &labels
      app.kubernetes.io/component: agent
  template:
    metadata:
      labels: *labels
    spec:
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: *labels
      containers:
        - name: driftsieve
          image: driftsieve
          args: [agent]
          env:
            - name: DRIFTSIEVE_KAFKA__SASL__USERNAME
              valueFrom:
                secretKeyRef: {name: driftsieve-agent, key: username, optional: true}
          ports:
            - {name: metrics, containerPort: 9471}
          # An agent uses about one core. With a limit, throttling could cost it its heartbeats.
          resources:
            requests: {cpu: "1", memory: 1Gi}
            limits: {memory: 2Gi}
      volumes:
        - name: login
          secret: {secretName: driftsieve-agent, optional: true, defaultMode: 0440}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: driftsieve-agent
spec:
  maxUnavailable: 1
  # Agents that wait for Kafka must not hold up the draining of a node.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/component: agent
