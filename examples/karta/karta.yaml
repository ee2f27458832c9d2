# Tells the grouper what gang a RenderFarm gets, with no code. Give the grouper the rules in values.yaml too.
apiVersion: run.ai/v1alpha1
kind: Karta
metadata:
  name: render-farm
  labels: {run.ai/karta-group: acme.example, run.ai/karta-version: v1, run.ai/karta-kind: RenderFarm}
spec:
  structureDefinition:
    rootComponent:
      name: farm
      kind: {group: acme.example, version: v1, kind: RenderFarm}
      statusDefinition: {statusMappings: {}}
    childComponents:
      - name: dispatcher
        ownerRef: farm
        specDefinition: {podTemplateSpecPath: .spec.dispatcher.template}
        scaleDefinition: {replicasPath: "1"}
        podSelector:
          componentTypeSelector: {keyPath: .metadata.labels.role, value: dispatch}
      - name: painter
        ownerRef: farm
        specDefinition: {podTemplateSpecPath: .spec.painters.template}
        scaleDefinition: {replicasPath: .spec.painters.replicas}
        podSelector:
          componentTypeSelector: {keyPath: .metadata.labels.role, value: paint}
  optimizationInstructions:
    gangScheduling:
      podGroup:
        name: frames
        subGroups:
          - componentName: dispatcher
          - componentName: painter
