# Written by `make generate`. Do not edit.
plain:
  mutation: {shares-a-gpu: has(object.metadata.annotations) && ("gpu-fraction" in object.metadata.annotations || "gpu-memory"
      in object.metadata.annotations)}
  validation: {sets-a-checked-key: '["gpu-fraction", "gpu-memory", "gpu-fraction-num-devices", "gpu-fraction-container-name",
      "mps"].exists(k, object.metadata.?annotations[?k] != (oldObject == null ? optional.none() : oldObject.metadata.?annotations[?k]))
      || has(object.metadata.labels) && object.metadata.labels.exists(k, (k == "runai-gpu-group" ? object.metadata.labels[k]
      == "" : k.startsWith("runai-gpu-group/") && k != "runai-gpu-group/" + object.metadata.labels[k]) && (oldObject == null
      || oldObject.metadata.?labels[?k] != object.metadata.?labels[?k]))'}
blocking:
  mutation: {}
  validation: {sets-a-checked-key: 'oldObject == null || ["gpu-fraction", "gpu-memory", "gpu-fraction-num-devices", "gpu-fraction-container-name",
      "mps"].exists(k, object.metadata.?annotations[?k] != (oldObject == null ? optional.none() : oldObject.metadata.?annotations[?k]))
      || has(object.metadata.labels) && object.metadata.labels.exists(k, (k == "runai-gpu-group" ? object.metadata.labels[k]
      == "" : k.startsWith("runai-gpu-group/") && k != "runai-gpu-group/" + object.metadata.labels[k]) && (oldObject == null
      || oldObject.metadata.?labels[?k] != object.metadata.?labels[?k]))'}
