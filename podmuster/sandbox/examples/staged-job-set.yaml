# The trainers are created only when the download is complete, so the gang has two stages.
apiVersion: jobset.x-k8s.io/v1alpha2
kind: JobSet
metadata:
  name: tune
  labels: {kai.scheduler/queue: team-a}
spec:
  replicatedJobs:
    - name: download
      template:
        spec:
          template:
            metadata:
              labels: {app: tune}
            spec:
              schedulerName: kai-scheduler
              restartPolicy: Never
              containers:
                - {name: download, image: example.com/download}
    - name: trainer
      dependsOn: [{name: download, status: Complete}]
      template:
        spec:
          parallelism: 3
          completions: 3
          template:
            metadata:
              labels: {app: tune}
            spec:
              schedulerName: kai-scheduler
              restartPolicy: Never
              containers:
                - name: train
                  image: example.com/train
                  resources: {limits: {nvidia.com/gpu: 1}}
