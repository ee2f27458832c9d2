"""The one-node cluster. All of it runs inside the namespaces of `tests.node.machine`."""
