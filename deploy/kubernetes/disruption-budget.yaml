apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: antiphon
spec:
  maxUnavailable: 1
  selector:
    matchLabels: { app.kubernetes.io/name: antiphon }
