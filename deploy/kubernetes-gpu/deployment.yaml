apiVersion: apps/v1
kind: Deployment
metadata:
  name: antiphon
spec:
  # A new pod may have no GPU to start on until an old one has gone.
  strategy:
    rollingUpdate: { maxUnavailable: 1, maxSurge: 0 }
  template:
    spec:
      tolerations:
        - { key: nvidia.com/gpu, operator: Exists, effect: NoSchedule }
      containers:
        - name: antiphon
          image: antiphon:cuda
          # The models reserve about 9 GiB of the host, and the coordinator needs some too.
          resources:
            requests: { memory: 12Gi, nvidia.com/gpu: 1 }
            limits: { memory: 12Gi, nvidia.com/gpu: 1 }
