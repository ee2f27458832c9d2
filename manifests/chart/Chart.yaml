apiVersion: v2
name: podmuster
description: Puts pods into gangs as they are created, and binds pods to shares of a GPU.
type: application
# The only place where the version is written. It is also the image's tag, and pyproject.toml reads it for the wheel.
version: &version 0.2.0
appVersion: *version
kubeVersion: ">=1.30.0-0"
