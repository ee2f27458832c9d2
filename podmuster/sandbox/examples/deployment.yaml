# Two replicas, each in a group of its own.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: serve
spec:
  replicas: 2
  selector: {matchLabels: {app: serve}}
  template:
    metadata:
      labels: {app: serve}
    spec:
      schedulerName: kai-scheduler
      containers: [{name: serve, image: example.com/serve}]
