# For a mesh, which balances each call. Without one, this balances only connections.
apiVersion: v1
kind: Service
metadata:
  name: antiphon
spec:
  selector: { app.kubernetes.io/name: antiphon }
  ports:
    - { name: grpc, port: 50051, targetPort: grpc, appProtocol: grpc }
    - { name: http, port: 8000, targetPort: http, appProtocol: http }
---
# For Envoy and for gRPC's own balancing, which need the address of each pod.
apiVersion: v1
kind: Service
metadata:
  name: antiphon-nodes
spec:
  clusterIP: None
  selector: { app.kubernetes.io/name: antiphon }
  ports:
    - { name: grpc, port: 50051, targetPort: grpc, appProtocol: grpc }
