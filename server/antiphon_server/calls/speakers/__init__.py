"""Who speaks. A worker gives each phrase a voiceprint, and the call groups and names them."""
