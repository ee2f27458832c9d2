# Written by `make generate`. Do not edit.
plain:
  mutation: {shares-a-gpu: 'has(object.metadata.annotations) && object.metadata.annotations.exists(k, k in ["gpu-fraction",
      "gpu-memory"] || k.startsWith("nvidia.com/container.") && (k.endsWith(".gpu-memory.request") || k.endsWith(".gpu-memory.limit")))'}
  validation: {sets-a-checked-key: 'has(object.metadata.annotations) && object.metadata.annotations.exists(k, (k in ["gpu-fraction",
      "gpu-memory", "gpu-fraction-num-devices", "gpu-fraction-container-name", "mps", "gpu-fraction.limit", "gpu-memory.limit"]
      || k.startsWith("nvidia.com/container.") || k.startsWith("kai.scheduler/container.")) && object.metadata.?annotations[?k]
      != (oldObject == null ? optional.none() : oldObject.metadata.?annotations[?k])) || oldObject != null && ["gpu-fraction",
      "gpu-memory", "gpu-fraction-num-devices", "gpu-fraction-container-name", "mps", "gpu-fraction.limit", "gpu-memory.limit"].exists(k,
      object.metadata.?annotations[?k] != oldObject.metadata.?annotations[?k]) || has(object.metadata.labels) && object.metadata.labels.exists(k,
      k.startsWith("runai-gpu-group") && (k == "runai-gpu-group" ? object.metadata.labels[k] == "" : k.startsWith("runai-gpu-group/")
      && k != "runai-gpu-group/" + object.metadata.labels[k]) && (oldObject == null || oldObject.metadata.?labels[?k] != object.metadata.?labels[?k]))
      || has(object.metadata.labels) && object.metadata.labels.exists(k, k.startsWith("runai-gpu-group") && (oldObject ==
      null || oldObject.metadata.?labels[?k] != object.metadata.?labels[?k])) && (!(has(object.metadata.annotations) && object.metadata.annotations.exists(k,
      k in ["gpu-fraction", "gpu-memory"] || k.startsWith("nvidia.com/container.") && (k.endsWith(".gpu-memory.request") ||
      k.endsWith(".gpu-memory.limit")))) || has(object.spec.nodeName)) || oldObject != null && has(oldObject.spec.nodeName)
      && has(oldObject.metadata.labels) && oldObject.metadata.labels.exists(k, k.startsWith("runai-gpu-group") && oldObject.metadata.?labels[?k]
      != object.metadata.?labels[?k])'}
blocking:
  mutation: {}
  validation: {sets-a-checked-key: 'oldObject == null || object.spec.?ephemeralContainers != oldObject.spec.?ephemeralContainers
      || has(object.metadata.annotations) && object.metadata.annotations.exists(k, k.startsWith("nvidia.cdi.k8s.io/container.")
      && object.metadata.?annotations[?k] != (oldObject == null ? optional.none() : oldObject.metadata.?annotations[?k]))
      || has(object.metadata.annotations) && object.metadata.annotations.exists(k, (k in ["gpu-fraction", "gpu-memory", "gpu-fraction-num-devices",
      "gpu-fraction-container-name", "mps", "gpu-fraction.limit", "gpu-memory.limit"] || k.startsWith("nvidia.com/container.")
      || k.startsWith("kai.scheduler/container.")) && object.metadata.?annotations[?k] != (oldObject == null ? optional.none()
      : oldObject.metadata.?annotations[?k])) || oldObject != null && ["gpu-fraction", "gpu-memory", "gpu-fraction-num-devices",
      "gpu-fraction-container-name", "mps", "gpu-fraction.limit", "gpu-memory.limit"].exists(k, object.metadata.?annotations[?k]
      != oldObject.metadata.?annotations[?k]) || has(object.metadata.labels) && object.metadata.labels.exists(k, k.startsWith("runai-gpu-group")
      && (k == "runai-gpu-group" ? object.metadata.labels[k] == "" : k.startsWith("runai-gpu-group/") && k != "runai-gpu-group/"
      + object.metadata.labels[k]) && (oldObject == null || oldObject.metadata.?labels[?k] != object.metadata.?labels[?k]))
      || has(object.metadata.labels) && object.metadata.labels.exists(k, k.startsWith("runai-gpu-group") && (oldObject ==
      null || oldObject.metadata.?labels[?k] != object.metadata.?labels[?k])) && (!(has(object.metadata.annotations) && object.metadata.annotations.exists(k,
      k in ["gpu-fraction", "gpu-memory"] || k.startsWith("nvidia.com/container.") && (k.endsWith(".gpu-memory.request") ||
      k.endsWith(".gpu-memory.limit")))) || has(object.spec.nodeName)) || oldObject != null && has(oldObject.spec.nodeName)
      && has(oldObject.metadata.labels) && oldObject.metadata.labels.exists(k, k.startsWith("runai-gpu-group") && oldObject.metadata.?labels[?k]
      != object.metadata.?labels[?k])'}
choice: {scheduler: object.spec.schedulerName == "default-scheduler", is-placed-by-a-scheduler: '!has(object.spec.nodeName)
    && !object.metadata.?ownerReferences.orValue([]).exists(owner, owner.kind == "DaemonSet")'}
