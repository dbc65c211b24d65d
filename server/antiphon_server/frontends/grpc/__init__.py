"""The gRPC front end: our own services, Riva's, health and reflection."""
