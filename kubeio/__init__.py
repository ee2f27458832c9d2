"""The only code that speaks HTTP to the API server: client, discovery, caches, work queue, leases and events."""
