# Bring your own Kafka and Postgres, and put their MEMESIFT_* settings in a Secret named memesift.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [worker.yaml, serve.yaml, console.yaml, trainer.yaml]
images:
  - { name: memesift, newName: memesift, newTag: latest } # your registry's
configMapGenerator:
  - name: memesift
    literals:
      - MEMESIFT_TORCHSERVE_URL=http://memesift-serve:8080
      - MEMESIFT_SERVE_HOST=0.0.0.0
      - MEMESIFT_SERVE_PORT=8080
      - MEMESIFT_METRICS_HOST=0.0.0.0
      - MEMESIFT_METRICS_PORT=9100
      - MEMESIFT_CONSOLE_HOST=0.0.0.0
      - MEMESIFT_CONSOLE_PORT=8000
      - MEMESIFT_CONSOLE_METRICS_PORT=9100
patches:
  - path: every-pod.yaml
    target: { kind: Deployment }
