"""The steps that must be complete before a Binding is sent. `base.Step` is their interface."""
