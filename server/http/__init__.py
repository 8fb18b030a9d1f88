"""The HTTP layer: access, bodies, endpoints and the OpenAPI document."""
