"""Generated gRPC stubs: `antiphon.v1` is the public API."""
