apiVersion: apps/v1
kind: Deployment
metadata: {name: api}
spec:
  selector:
    matchLabels: {app.kubernetes.io/component: api}
  template:
    metadata:
      labels: {app.kubernetes.io/component: api}
    spec:
      containers:
        - name: storeywatch
          args: [serve, --roles, api, --port, "8000"]
          env:
            - name: STOREYWATCH_TOKEN
              valueFrom:
                secretKeyRef: {name: storeywatch, key: STOREYWATCH_TOKEN}
          ports:
            - {name: http, containerPort: 8000}
          # A rollout needs Redis. Afterwards a replica stays in service without it, so that
          # senders get 503 with Retry-After and Prometheus learns what is wrong.
          startupProbe:
            httpGet: {path: "/readyz?full_ok=true", port: http}
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 150
          readinessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 10
            failureThreshold: 6
          resources:
            requests: {cpu: 500m, memory: 512Mi}
          volumeMounts:
            - {name: archive, mountPath: /data}
      volumes:
        - name: archive
          persistentVolumeClaim: {claimName: archive}
---
apiVersion: v1
kind: Service
metadata: {name: storeywatch}
spec:
  selector: {app.kubernetes.io/component: api}
  ports:
    - {name: http, port: 8000, targetPort: http}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: api}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/component: api}
---
# Records of events and commissionings, which every api and refit pod must see.
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: archive}
spec:
  accessModes: [ReadWriteMany]
  resources:
    requests: {storage: 20Gi}
