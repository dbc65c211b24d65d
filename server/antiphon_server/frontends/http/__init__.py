"""The HTTP front end: our own streams over WebSocket, and OpenAI's audio API."""
