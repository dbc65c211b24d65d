# Needs an adapter that serves Prometheus's figures as custom metrics; see docs/operating/deployment.md.
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: antiphon
spec:
  scaleTargetRef: { apiVersion: apps/v1, kind: Deployment, name: antiphon }
  minReplicas: 2
  maxReplicas: 10
  metrics:
    - type: Pods
      pods:
        metric: { name: antiphon_load_ratio }
        # The rest is room for the calls that arrive while a new pod starts.
        target: { type: AverageValue, averageValue: 600m }
  behavior:
    # Each pod that goes makes its long streams reconnect, so they go slowly.
    scaleDown:
      stabilizationWindowSeconds: 600
      policies:
        - { type: Pods, value: 1, periodSeconds: 120 }
