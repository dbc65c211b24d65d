apiVersion: apps/v1
kind: Deployment
metadata:
  name: antiphon
spec:
  selector:
    matchLabels: { app.kubernetes.io/name: antiphon }
  strategy:
    rollingUpdate: { maxUnavailable: 0, maxSurge: 1 }
  # A new pod downloads and warms up its models before it is ready.
  progressDeadlineSeconds: 1800
  template:
    metadata:
      labels: { app.kubernetes.io/name: antiphon }
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9464"
        # Istio's sidecar, if there is one, would cut every stream 5 s into the drain.
        proxy.istio.io/config: |
          terminationDrainDuration: 75s
          holdApplicationUntilProxyStarts: true
    spec:
      # preStop (5) + drain.grace_s (60) + drain.flush_s (5) + time to exit (5), and 5 to spare.
      terminationGracePeriodSeconds: 80
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        fsGroup: 10001
        seccompProfile: { type: RuntimeDefault }
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: { app.kubernetes.io/name: antiphon }
      containers:
        - name: antiphon
          image: antiphon:cpu
          args: [serve, --config, /etc/antiphon/config/antiphon.toml]
          ports:
            - { name: grpc, containerPort: 50051 }
            - { name: http, containerPort: 8000 }
            - { name: health, containerPort: 50052 }
            - { name: metrics, containerPort: 9464 }
          # Thread counts and the memory budget follow the limits, and capacity is measured once,
          # so the pod must really have what its limits say.
          resources:
            requests: { cpu: "4", memory: 6Gi }
            limits: { cpu: "4", memory: 6Gi }
          readinessProbe:
            grpc: { port: 50052 }
            periodSeconds: 2
            timeoutSeconds: 2
          # This service is healthy whenever the coordinator is, which restarts workers itself.
          startupProbe:
            grpc: { port: 50052, service: antiphon.v1.OperationsService }
            periodSeconds: 2
            failureThreshold: 30
          livenessProbe:
            grpc: { port: 50052, service: antiphon.v1.OperationsService }
            periodSeconds: 10
            timeoutSeconds: 5
          lifecycle:
            # New calls are still served while the pod's removal reaches its callers.
            preStop:
              exec: { command: [sleep, "5"] }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: config, mountPath: /etc/antiphon/config, readOnly: true }
            - { name: tokens, mountPath: /etc/antiphon/tokens, readOnly: true }
            - { name: cache, mountPath: /var/cache/antiphon }
            - { name: tmp, mountPath: /tmp }
      volumes:
        - name: config
          configMap: { name: antiphon }
        - name: tokens
          secret: { secretName: antiphon-tokens }
        - name: cache
          emptyDir: {}
        - name: tmp
          emptyDir: {}
