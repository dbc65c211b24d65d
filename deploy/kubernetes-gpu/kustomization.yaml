# The base, on nodes with an NVIDIA GPU. See docs/operating/deployment.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../kubernetes]
patches:
  - path: deployment.yaml
  - path: autoscaler.yaml
configMapGenerator:
  - name: antiphon
    behavior: replace
    files: [antiphon.toml]
