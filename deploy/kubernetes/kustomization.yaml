# Needs the Secret `storeywatch` and an image of your own: see docs/guides/deploy.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

namespace: storeywatch
labels:
  - pairs: {app.kubernetes.io/name: storeywatch}
    includeSelectors: true

resources: [namespace.yaml, redis.yaml, api.yaml, workers.yaml]

patches:
  - path: every-role.yaml
    target: {kind: Deployment}

images:
  - {name: storeywatch, newName: registry.example.org/storeywatch, newTag: 0.1.0}

replicas:
  - {name: api, count: 2}
  - {name: predict, count: 2}
  - {name: refit, count: 2}
  - {name: notify, count: 2}

configMapGenerator:
  - name: storeywatch
    literals:
      - STOREYWATCH_PUBLIC_URL=http://localhost:8000
