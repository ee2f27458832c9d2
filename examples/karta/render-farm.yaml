# podmuster explain -f examples/karta/karta.yaml -f examples/karta/render-farm.yaml
apiVersion: acme.example/v1
kind: RenderFarm
metadata:
  name: film
spec:
  dispatcher:
    template:
      metadata:
        labels: {role: dispatch}
      spec:
        schedulerName: kai-scheduler
        containers:
          - {name: dispatch, image: example.com/dispatch}
  painters:
    replicas: 4
    template:
      metadata:
        labels: {role: paint}
      spec:
        schedulerName: kai-scheduler
        containers:
          - {name: paint, image: example.com/paint, resources: {limits: {nvidia.com/gpu: 1}}}
