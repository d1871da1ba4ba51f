# One MPI job on two pods, with no operator, no sshd and no rights in the API. It passes the restricted profile.
# docs/kubernetes.md explains it. Make its secret first:
#
#   head -c 32 /dev/urandom | base64 | kubectl create secret generic locality --from-file=secret=/dev/stdin
#   kubectl apply -f examples/kubernetes/job.yaml

# This gives the pod of index 0 the name locality-0.locality.
apiVersion: v1
kind: Service
metadata:
  name: locality
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector:
    batch.kubernetes.io/job-name: locality
---
apiVersion: batch/v1
kind: Job
metadata:
  name: locality
spec:
  completionMode: Indexed
  # Both of these, and --nnodes, are the number of pods.
  completions: 2
  parallelism: 2
  # With backoffLimit, another pod's failure would have Kubernetes delete index 0, and the verdict with it.
  backoffLimitPerIndex: 0
  template:
    spec:
      subdomain: locality
      restartPolicy: Never
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        runAsGroup: 1000
        fsGroup: 1000
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: ranks
          image: localhost/locality:1
          command:
            - tutti
            - --nnodes=2
            - --rendezvous=locality-0.locality:29400
            - --secret-file=/etc/tutti/secret
            - /app
          resources:
            # A pod runs one rank for each CPU of its limit. For real work, request as many.
            limits: {cpu: 2, memory: 1Gi}
            requests: {cpu: 100m, memory: 128Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: secret, mountPath: /etc/tutti, readOnly: true}
            - {name: shm, mountPath: /dev/shm}
      volumes:
        - name: secret
          secret: {secretName: locality, defaultMode: 0440}
        # A pod's own /dev/shm has 64 MiB, which a few ranks' shared memory fills.
        - name: shm
          emptyDir: {medium: Memory}
