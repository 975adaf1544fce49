apiVersion: apps/v1
kind: Deployment
metadata:
  name: driftsieve-verifier-gpu
spec:
  # A new pod may need the GPU that the old one holds.
  strategy:
    rollingUpdate: {maxSurge: 0, maxUnavailable: 1}
  selector:
    matchLabels: &labels
      app.kubernetes.io/component: verifier
      driftsieve/device: cuda
  template:
    metadata:
      labels: *labels
    spec:
      tolerations:
        - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
      containers:
        - name: driftsieve
          image: driftsieve-cuda
          args: [verifier, --device=cuda]
          env:
            - name: DRIFTSIEVE_KAFKA__SASL__USERNAME
              valueFrom:
                secretKeyRef: {name: driftsieve-verifier, key: username, optional: true}
          ports:
            - {name: metrics, containerPort: 9472}
          resources:
            requests: {cpu: "1", memory: 4Gi}
            limits: {memory: 8Gi, nvidia.com/gpu: "1"}
      volumes:
        - name: login
          secret: {secretName: driftsieve-verifier, optional: true, defaultMode: 0440}
