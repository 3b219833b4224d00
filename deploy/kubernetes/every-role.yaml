# What the Deployments of all four roles share.
apiVersion: apps/v1
kind: Deployment
metadata: {name: every-role}
spec:
  template:
    spec:
      # Or the Service `storeywatch` would set STOREYWATCH_PORT to tcp://...
      enableServiceLinks: false
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: storeywatch
          image: storeywatch
          envFrom:
            - configMapRef: {name: storeywatch}
          env:
            - name: REDIS_PASSWORD
              valueFrom:
                secretKeyRef: {name: storeywatch, key: REDIS_PASSWORD}
            - name: STOREYWATCH_REDIS_URL
              value: redis://:$(REDIS_PASSWORD)@redis:6379
            - name: STOREYWATCH_WEBHOOK_URL
              valueFrom:
                secretKeyRef: {name: storeywatch, key: STOREYWATCH_WEBHOOK_URL, optional: true}
            - name: STOREYWATCH_WEBHOOK_SECRET
              valueFrom:
                secretKeyRef: {name: storeywatch, key: STOREYWATCH_WEBHOOK_SECRET, optional: true}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: kernels, mountPath: /var/cache/storeywatch}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: kernels, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
