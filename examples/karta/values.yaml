# helm upgrade podmuster manifests/chart -n podmuster --reset-then-reuse-values -f examples/karta/values.yaml
grouper:
  extraRules:
    - {apiGroups: [acme.example], resources: [renderfarms], verbs: [get, list, watch]}
