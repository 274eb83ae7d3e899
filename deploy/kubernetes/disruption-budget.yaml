apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: preheat
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: preheat
