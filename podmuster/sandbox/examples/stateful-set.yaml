# Four shards that are useless unless all run.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: shards
  labels: {kai.scheduler/queue: team-b}
  annotations: {podmuster.io/min-member: all}
spec:
  replicas: 4
  podManagementPolicy: Parallel
  selector: {matchLabels: {app: shards}}
  template:
    metadata:
      labels: {app: shards}
    spec:
      schedulerName: kai-scheduler
      containers:
        - name: shard
          image: example.com/shard
          resources: {limits: {nvidia.com/gpu: 2}}
