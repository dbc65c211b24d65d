apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - deployment.yaml
  - services.yaml
  - disruption-budget.yaml
  - autoscaler.yaml
# The map's name has a hash of its content, so a change of configuration rolls the pods.
configMapGenerator:
  - name: antiphon
    files: [antiphon.toml]
