"""Wire formats: each translates one protocol to and from the call layer."""
