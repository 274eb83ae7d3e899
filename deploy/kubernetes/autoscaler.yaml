apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: preheat
spec:
  scaleTargetRef:
    apiVersion: apps/v1
    kind: Deployment
    name: preheat
  minReplicas: 2
  # Each pod may open DATABASE_POOL_SIZE + 1 connections. Eight, and two more in a rollout, make 110:
  # raise Postgres's max_connections from its default of 100, or put a pooler in front.
  maxReplicas: 8
  metrics:
    - type: Resource
      resource:
        name: cpu
        target:
          type: Utilization
          averageUtilization: 60
  behavior:
    scaleDown:
      # Sales come in waves, and a pod that stays is still warm.
      stabilizationWindowSeconds: 600
