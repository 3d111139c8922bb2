"""The HTTP API: routes, wire schemas, and what every request passes through."""
