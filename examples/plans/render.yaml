apiVersion: apps/v1
kind: Deployment
metadata: {name: render}
spec:
  replicas: 100
  selector:
    matchLabels: {app: render}
  template:
    metadata:
      labels: {app: render}
    spec:
      containers:
        - name: render
          image: example.com/render:1
          resources:
            requests: {cpu: "3", memory: 6Gi}
