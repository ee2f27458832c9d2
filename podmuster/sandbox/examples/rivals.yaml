# Neither names a scheduler, so label their namespace podmuster.io/scheduler=kai-scheduler first.
# On two nodes of 8 GPUs they deadlock: each server takes most of a node, and each trainer then needs a whole one.
apiVersion: jobset.x-k8s.io/v1alpha2
kind: JobSet
metadata:
  name: speech
  labels: {kai.scheduler/queue: team-a}
spec:
  replicatedJobs:
    - name: download
      template:
        spec:
          template:
            metadata:
              labels: {app: download}
            spec:
              restartPolicy: Never
              containers:
                - {name: main, image: example.com/download}
    - name: server
      template:
        spec:
          template:
            metadata:
              labels: {app: server}
            spec:
              restartPolicy: Never
              containers:
                - {name: main, image: example.com/server, resources: {limits: {nvidia.com/gpu: 6}}}
    - name: trainer
      dependsOn: [{name: download, status: Complete}]
      template:
        spec:
          template:
            metadata:
              labels: {app: trainer}
            spec:
              restartPolicy: Never
              containers:
                - {name: main, image: example.com/trainer, resources: {limits: {nvidia.com/gpu: 8}}}
---
apiVersion: jobset.x-k8s.io/v1alpha2
kind: JobSet
metadata:
  name: vision
  labels: {kai.scheduler/queue: team-b}
spec:
  replicatedJobs:
    - name: download
      template:
        spec:
          template:
            metadata:
              labels: {app: download}
            spec:
              restartPolicy: Never
              containers:
                - {name: main, image: example.com/download}
    - name: server
      template:
        spec:
          template:
            metadata:
              labels: {app: server}
            spec:
              restartPolicy: Never
              containers:
                - {name: main, image: example.com/server, resources: {limits: {nvidia.com/gpu: 6}}}
    - name: trainer
      dependsOn: [{name: download, status: Complete}]
      template:
        spec:
          template:
            metadata:
              labels: {app: trainer}
            spec:
              restartPolicy: Never
              containers:
                - {name: main, image: example.com/trainer, resources: {limits: {nvidia.com/gpu: 8}}}
