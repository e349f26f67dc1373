apiVersion: apps/v1
kind: Deployment
metadata: { name: memesift-worker }
spec:
  selector: { matchLabels: { app: memesift, role: worker } }
  template:
    metadata:
      labels: { app: memesift, role: worker }
      annotations: { prometheus.io/scrape: "true", prometheus.io/port: "9100" }
    spec:
      containers:
        - name: memesift
          image: memesift
          args: [worker]
          resources: { requests: { cpu: "2", memory: 1500Mi }, limits: { cpu: "2", memory: 3Gi } }
          ports: [{ name: metrics, containerPort: 9100 }]
          startupProbe: { httpGet: { path: /health, port: metrics }, failureThreshold: 12 }
          livenessProbe: { httpGet: { path: /health, port: metrics }, timeoutSeconds: 10 }
---
# Needs KEDA, and a Prometheus that scrapes the workers. More workers than partitions would idle.
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata: { name: memesift-worker }
spec:
  scaleTargetRef: { name: memesift-worker }
  minReplicaCount: 1
  maxReplicaCount: 12
  triggers:
    - type: prometheus
      metadata:
        serverAddress: http://prometheus-operated:9090 # yours
        query: max(memesift_consumer_lag >= 0)
        threshold: "500"
    - type: prometheus
      metadata:
        serverAddress: http://prometheus-operated:9090 # yours
        query: max(memesift_inbox_messages >= 0)
        threshold: "500"
