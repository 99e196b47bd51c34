# Two trigger nodes. Set the image, and make the Secret first: no pod starts without it.
#   kubectl create secret generic belfry-node --from-env-file=node.env
apiVersion: apps/v1
kind: Deployment
metadata:
  name: belfry
spec:
  replicas: 2
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels: {app.kubernetes.io/name: belfry}
  template:
    metadata:
      labels: {app.kubernetes.io/name: belfry}
    spec:
      # 5 seconds to leave the Service, then up to 10 for the node to stop.
      terminationGracePeriodSeconds: 30
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: belfry}
      containers:
        - name: node
          image: registry.example.com/belfry:VERSION
          env:
            - name: BELFRY_DB
              valueFrom:
                secretKeyRef: {name: belfry-node, key: BELFRY_DB}
            - name: BELFRY_AMQP
              valueFrom:
                secretKeyRef: {name: belfry-node, key: BELFRY_AMQP}
            - name: BELFRY_LOG_FORMAT
              value: json
          ports:
            - {name: http, containerPort: 8470}
          # A node listens only once it has migrated, and waits up to 10 minutes for its turn at that.
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            failureThreshold: 450
          # Not /readyz: restarting a node cures no outage of MySQL or RabbitMQ.
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 3
          lifecycle:
            preStop:
              sleep: {seconds: 5}
          resources:
            requests: {cpu: 250m, memory: 256Mi}
            limits: {memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
---
apiVersion: v1
kind: Service
metadata:
  name: belfry
spec:
  selector: {app.kubernetes.io/name: belfry}
  ports:
    - {name: http, port: 8470, targetPort: http}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: belfry
spec:
  maxUnavailable: 1
  # An outage of MySQL or RabbitMQ makes every node unready, which should not block a drain.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/name: belfry}
