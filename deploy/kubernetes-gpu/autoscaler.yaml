apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: antiphon
spec:
  # Each pod takes a whole GPU.
  minReplicas: 1
