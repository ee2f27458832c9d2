# Four pods that ask for a quarter of a GPU each.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: quarters
spec:
  replicas: 4
  selector: {matchLabels: {app: quarters}}
  template:
    metadata:
      labels: {app: quarters}
      annotations: {gpu-fraction: "0.25"}
    spec:
      schedulerName: kai-scheduler
      containers: [{name: model, image: example.com/model}]
