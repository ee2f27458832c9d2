"""The built-in plugins. Each uses only `grouper.api`, and is registered as any other package's would be."""
