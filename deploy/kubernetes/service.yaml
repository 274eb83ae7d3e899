apiVersion: v1
kind: Service
metadata:
  name: preheat
spec:
  selector:
    app.kubernetes.io/name: preheat
  ports:
    - name: http
      port: 80
      targetPort: http
