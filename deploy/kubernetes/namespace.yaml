apiVersion: v1
kind: Namespace
metadata:
  name: storeywatch
  labels: {pod-security.kubernetes.io/enforce: restricted}
