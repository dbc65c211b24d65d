"""The gRPC services, and the path that a call takes through them."""
