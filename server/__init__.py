"""The service: the service, its store in Redis, HTTP and monitoring."""
