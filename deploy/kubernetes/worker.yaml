# A worker that prints the payload of each run of the job "hello". Copy it for your own jobs.
#   kubectl create secret generic belfry-worker --from-env-file=worker.env
# It has no probes: a worker opens no port, and reconnects by itself.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: belfry-worker
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/name: belfry-worker}
  template:
    metadata:
      labels: {app.kubernetes.io/name: belfry-worker}
    spec:
      # A worker needs up to 10 seconds after its --grace.
      terminationGracePeriodSeconds: 35
      # The pod's first process then reaps what commands leave behind.
      shareProcessNamespace: true
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: worker
          image: registry.example.com/belfry-worker:VERSION
          args: [--job, hello, --grace, 20s, --, cat]
          env:
            - name: BELFRY_AMQP
              valueFrom:
                secretKeyRef: {name: belfry-worker, key: BELFRY_AMQP}
            - name: BELFRY_LOG_FORMAT
              value: json
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
          resources:
            requests: {cpu: 100m, memory: 64Mi}
            limits: {memory: 512Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
      volumes:
        - {name: tmp, emptyDir: {}}
