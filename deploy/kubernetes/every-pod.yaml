apiVersion: apps/v1
kind: Deployment
metadata: { name: any }
spec:
  template:
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false # or Kubernetes would set MEMESIFT_SERVE_PORT to an address
      securityContext: { runAsNonRoot: true, runAsUser: 10001, seccompProfile: { type: RuntimeDefault } }
      containers:
        - name: memesift
          envFrom: [configMapRef: { name: memesift }, secretRef: { name: memesift }]
          securityContext: { allowPrivilegeEscalation: false, capabilities: { drop: [ALL] } }
