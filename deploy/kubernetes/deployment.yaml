apiVersion: apps/v1
kind: Deployment
metadata:
  name: preheat
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: preheat
  strategy:
    rollingUpdate:
      # A warm pod leaves only once its replacement is warm.
      maxUnavailable: 0
      maxSurge: 25%
  template:
    metadata:
      labels:
        app.kubernetes.io/name: preheat
      annotations:
        # Prometheus must send METRICS_TOKEN. See docs/operations.md.
        prometheus.io/scrape: 'true'
        prometheus.io/port: '3000'
    spec:
      # DRAIN_TIME, then up to 15 s for requests under way and 5 s to close the stores.
      terminationGracePeriodSeconds: 35
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: preheat
      containers:
        - name: catalog
          image: nestjs-preheat
          ports:
            - name: http
              containerPort: 3000
          envFrom:
            - secretRef:
                name: preheat
          env:
            # Named, so that a secret without it stops the pod instead of starting the embedded database.
            - name: DATABASE_URL
              valueFrom:
                secretKeyRef:
                  name: preheat
                  key: DATABASE_URL
            - name: DRAIN_TIME
              value: 10s
            - name: CACHE_MEMORY
              value: 256mb
          # The port opens before the database is reached, so no startup probe is needed.
          livenessProbe:
            httpGet:
              path: /health/live
              port: http
            periodSeconds: 10
            timeoutSeconds: 5
          readinessProbe:
            httpGet:
              path: /health/ready
              port: http
            periodSeconds: 2
            timeoutSeconds: 2
          resources:
            requests:
              cpu: '1'
              memory: 768Mi
            limits:
              memory: 1Gi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - name: uploads
              mountPath: /tmp
      volumes:
        - name: uploads
          emptyDir: {}
