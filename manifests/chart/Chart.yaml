apiVersion: v2
name: podmuster
description: Puts pods into gangs as they are created, and binds pods to shares of a GPU.
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.30.0-0"
