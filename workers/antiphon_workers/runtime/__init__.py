"""The step loop and the engine interfaces. Needs only gRPC, protobuf and NumPy."""
