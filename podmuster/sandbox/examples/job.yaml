# Three pods that start together or not at all.
apiVersion: batch/v1
kind: Job
metadata:
  name: train
  labels: {kai.scheduler/queue: team-b}
  annotations: {podmuster.io/min-member: all}
spec:
  parallelism: 3
  completions: 3
  template:
    metadata:
      labels: {app: train}
    spec:
      schedulerName: kai-scheduler
      restartPolicy: Never
      containers:
        - name: train
          image: example.com/train
          resources: {limits: {nvidia.com/gpu: 2}}
