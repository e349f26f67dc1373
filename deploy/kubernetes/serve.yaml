apiVersion: apps/v1
kind: Deployment
metadata: { name: memesift-serve }
spec:
  selector: { matchLabels: { app: memesift, role: serve } }
  template:
    metadata:
      labels: { app: memesift, role: serve }
    spec:
      containers:
        - name: memesift
          image: memesift
          args: [serve]
          resources: { requests: { cpu: "2", memory: 2500Mi }, limits: { cpu: "2", memory: 5Gi } }
          ports: [{ name: http, containerPort: 8080 }]
          # TorchServe's /ping answers before the model has loaded, so ask the model itself.
          startupProbe:
            exec: { command: [memesift, status, --part, torchserve] }
            timeoutSeconds: 40
            failureThreshold: 30
          livenessProbe:
            exec: { command: [memesift, status, --part, torchserve] }
            timeoutSeconds: 40
            periodSeconds: 60
          env: [{ name: MEMESIFT_TORCHSERVE_URL, value: "http://127.0.0.1:8080" }]
---
apiVersion: v1
kind: Service
metadata: { name: memesift-serve }
spec:
  selector: { app: memesift, role: serve }
  ports: [{ name: http, port: 8080 }]
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: { name: memesift-serve }
spec:
  scaleTargetRef: { apiVersion: apps/v1, kind: Deployment, name: memesift-serve }
  maxReplicas: 8
  metrics:
    - type: Resource
      resource: { name: cpu, target: { type: Utilization, averageUtilization: 70 } }
---
# TorchServe has no login and gets no security fixes, so only our own pods may reach it.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: { name: memesift-serve }
spec:
  podSelector: { matchLabels: { app: memesift, role: serve } }
  policyTypes: [Ingress]
  ingress:
    - from: [podSelector: { matchLabels: { app: memesift } }]
      ports: [{ port: 8080 }]
