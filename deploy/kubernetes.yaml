# One feedd with its embedded NATS server, behind tokens and TLS. See docs/security.md.
#
#   docker build -t registry.example.com/feedd:latest . && docker push registry.example.com/feedd:latest
#   kubectl create secret tls feedd-tls --cert=tls.crt --key=tls.key    # for the name feedd.NAMESPACE.svc
#   kubectl apply -f deploy/kubernetes.yaml                             # after filling in the tokens and the catalog
#
# A renewed certificate is picked up by itself. After changing tokens or tables: kubectl rollout restart statefulset/feedd
apiVersion: v1
kind: Secret
metadata:
  name: feedd-tokens
stringData:
  # Make each with: openssl rand -hex 32. feedd does not start while one is empty.
  admin: ""
  billing: ""
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: feedd
data:
  feedd.yaml: |
    catalog: https://catalog.example.com
    tables: [sales.*]
    memory: 256MiB
    log: {format: json}
    grpc: {addr: "0.0.0.0:7470"}
    http: {addr: "0.0.0.0:7480"}
    nats: {addr: "0.0.0.0:4222"}
    tls:
      cert_file: /secrets/tls/tls.crt
      key_file: /secrets/tls/tls.key
    tokens:
      - {name: admin, token_file: /secrets/tokens/admin, tables: ["*"], access: admin}
      - {name: billing, token_file: /secrets/tokens/billing, tables: [sales.orders]}
---
apiVersion: v1
kind: Service
metadata:
  name: feedd
spec:
  selector: {app: feedd}
  ports:
    - {name: grpc, port: 7470}
    - {name: https, port: 7480}
    - {name: nats, port: 4222}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: feedd
spec:
  serviceName: feedd
  # More replicas need an outside NATS server and checkpoints: {store: nats}. See docs/operations.md.
  replicas: 1
  selector:
    matchLabels: {app: feedd}
  template:
    metadata:
      labels: {app: feedd}
    spec:
      # The Service's own variables would start with FEEDD_, as feedd's flags do.
      enableServiceLinks: false
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: feedd
          image: registry.example.com/feedd:latest
          args: [serve, --config, /etc/feedd/feedd.yaml]
          ports:
            - {name: grpc, containerPort: 7470}
            - {name: https, containerPort: 7480}
            - {name: nats, containerPort: 4222}
          # The embedded server checks its streams before feedd answers.
          startupProbe:
            httpGet: {path: /healthz, port: https, scheme: HTTPS}
            periodSeconds: 2
            failureThreshold: 150
          livenessProbe:
            httpGet: {path: /healthz, port: https, scheme: HTTPS}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: https, scheme: HTTPS}
            timeoutSeconds: 5
          resources:
            requests: {cpu: 500m, memory: 1Gi}
            limits: {memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: tmp, mountPath: /tmp}
            - {name: config, mountPath: /etc/feedd, readOnly: true}
            - {name: tokens, mountPath: /secrets/tokens, readOnly: true}
            - {name: tls, mountPath: /secrets/tls, readOnly: true}
      volumes:
        - {name: tmp, emptyDir: {}}
        - {name: config, configMap: {name: feedd}}
        - {name: tokens, secret: {secretName: feedd-tokens, defaultMode: 0440}}
        - {name: tls, secret: {secretName: feedd-tls, defaultMode: 0440}}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          # Each table's stream takes up to 1GiB by default.
          requests: {storage: 50Gi}
