apiVersion: apps/v1
kind: Deployment
metadata:
  name: driftsieve-verifier
spec:
  selector:
    matchLabels: &labels
      app.kubernetes.io/component: verifier
      driftsieve/device: cpu
  template:
    metadata:
      labels: *labels
    spec:
      containers:
        - name: driftsieve
          image: driftsieve
          args: [verifier, --device=cpu]
          env:
            - name: DRIFTSIEVE_KAFKA__SASL__USERNAME
              valueFrom:
                secretKeyRef: {name: driftsieve-verifier, key: username, optional: true}
          ports:
            - {name: metrics, containerPort: 9472}
          resources:
            requests: {cpu: "1", memory: 1Gi}
            limits: {memory: 4Gi}
      volumes:
        - name: login
          secret: {secretName: driftsieve-verifier, optional: true, defaultMode: 0440}
