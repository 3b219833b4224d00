# Workers open no port and have no probes: `serve` restarts one that dies, and the others take
# over the work of one that hangs.
apiVersion: apps/v1
kind: Deployment
metadata: {name: predict}
spec:
  selector:
    matchLabels: {app.kubernetes.io/component: predict}
  template:
    metadata:
      labels: {app.kubernetes.io/component: predict}
    spec:
      containers:
        - name: storeywatch
          args: [serve, --roles, predict]
          resources:
            requests: {cpu: 500m, memory: 512Mi}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: refit}
spec:
  selector:
    matchLabels: {app.kubernetes.io/component: refit}
  template:
    metadata:
      labels: {app.kubernetes.io/component: refit}
    spec:
      containers:
        - name: storeywatch
          args: [serve, --roles, refit]
          resources:
            requests: {cpu: 500m, memory: 1Gi}
          volumeMounts:
            - {name: archive, mountPath: /data}
      volumes:
        - name: archive
          persistentVolumeClaim: {claimName: archive}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: notify}
spec:
  selector:
    matchLabels: {app.kubernetes.io/component: notify}
  template:
    metadata:
      labels: {app.kubernetes.io/component: notify}
    spec:
      containers:
        - name: storeywatch
          args: [serve, --roles, notify]
          resources:
            requests: {cpu: 50m, memory: 256Mi}
