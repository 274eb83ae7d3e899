# Point `images` at your build of the Dockerfile, then:
#
#   kubectl create secret generic preheat --from-env-file=FILE   # DATABASE_URL, REDIS_URL, ADMIN_TOKEN, METRICS_TOKEN
#   kubectl apply --kustomize deploy/kubernetes
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - deployment.yaml
  - service.yaml
  - autoscaler.yaml
  - disruption-budget.yaml
images:
  - name: nestjs-preheat
    newName: registry.example/nestjs-preheat
    newTag: 0.1.0
