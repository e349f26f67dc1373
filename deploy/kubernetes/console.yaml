apiVersion: apps/v1
kind: Deployment
metadata: { name: memesift-console }
spec:
  selector: { matchLabels: { app: memesift, role: console } }
  template:
    metadata:
      labels: { app: memesift, role: console }
      annotations: { prometheus.io/scrape: "true", prometheus.io/port: "9100" }
    spec:
      containers:
        - name: memesift
          image: memesift
          args: [console, --no-link]
          resources: { requests: { cpu: "250m", memory: 500Mi }, limits: { cpu: "2", memory: 4Gi } }
          ports: [{ name: http, containerPort: 8000 }, { name: metrics, containerPort: 9100 }]
          startupProbe: { httpGet: { path: /health, port: http }, failureThreshold: 30 }
          readinessProbe: { httpGet: { path: /health, port: http }, timeoutSeconds: 5 }
          livenessProbe: { httpGet: { path: /health, port: http }, timeoutSeconds: 10 }
---
apiVersion: v1
kind: Service
metadata: { name: memesift-console }
spec:
  selector: { app: memesift, role: console }
  ports: [{ name: http, port: 8000 }]
