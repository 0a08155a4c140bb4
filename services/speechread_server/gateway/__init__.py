"""The HTTP and WebSocket service. It keeps no state and never decodes media."""
