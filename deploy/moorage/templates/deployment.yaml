{{- $name := include "moorage.name" . }}
{{- $version := include "moorage.kubeVersion" . }}
{{- $schedulerVersion := include "moorage.schedulerVersion" . }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}
  {{- include "moorage.placeAndLabels" . | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels: {{- include "moorage.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- include "moorage.labels" . | nindent 8 }}
      annotations:
        # kube-scheduler reads its configuration only at start. Moorage reloads its own.
        checksum/scheduler: {{ include "moorage.schedulerConfig" . | sha256sum | quote }}
        {{- with .Values.podAnnotations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    spec:
      serviceAccountName: {{ $name }}
      # A Service named moorage would set MOORAGE_PORT to a URL.
      enableServiceLinks: false
      priorityClassName: {{ .Values.priorityClassName | quote }}
      imagePullSecrets: {{ toJson .Values.imagePullSecrets }}
      nodeSelector: {{ toJson .Values.nodeSelector }}
      tolerations: {{ toJson .Values.tolerations }}
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels: {{- include "moorage.selector" . | nindent 20 }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: moorage
          image: {{ required "image is not set. No image is published: build the Dockerfile, push it, and add --set image=REGISTRY/moorage:TAG" .Values.image | quote }}
          args:
            - serve
            - --in-cluster
            # Not the API server's, which an upgrade of the cluster changes before this image.
            - --kubernetes-version={{ $schedulerVersion }}
            - --config=/etc/moorage/config.yaml
            - --plugins=/etc/moorage
            - --host=0.0.0.0
            - --port=8888
            - --token-file=/etc/token/token
            - --verbs-host=127.0.0.1
            - --verbs-port=8889
            {{- range .Values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          ports:
            - {name: http, containerPort: 8888}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            failureThreshold: 60
          # Not /readyz: a restart does not mend an API server that is down.
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          resources: {{ toJson .Values.resources }}
          securityContext: {{- include "moorage.restricted" . | nindent 12 }}
          # No subPath: such a mount never sees an update.
          volumeMounts:
            - {name: config, mountPath: /etc/moorage, readOnly: true}
            - {name: token, mountPath: /etc/token, readOnly: true}
            - {name: tmp, mountPath: /tmp}
        - name: kube-scheduler
          image: {{ printf "%s:%s" .Values.scheduler.repository (.Values.scheduler.tag | default $version) | quote }}
          command: [kube-scheduler]
          args:
            - --config=/etc/scheduler/config.yaml
            - --bind-address=0.0.0.0
            - --secure-port=10259
            # The lookup needs a RoleBinding in kube-system. Tokens still work for /metrics.
            - --authentication-skip-lookup=true
            {{- range .Values.scheduler.extraArgs }}
            - {{ quote . }}
            {{- end }}
          ports:
            - {name: scheduler, containerPort: 10259}
          livenessProbe:
            httpGet: {path: /healthz, port: scheduler, scheme: HTTPS}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet:
              path: {{ semverCompare ">=1.31" $schedulerVersion | ternary "/readyz" "/healthz" }}
              port: scheduler
              scheme: HTTPS
            periodSeconds: 5
            timeoutSeconds: 5
          {{- if semverCompare ">=1.30" $version }}
          # Keep the lease until Moorage has finished its binds, which the next leader cannot see.
          lifecycle:
            preStop:
              sleep: {seconds: 6}
          {{- end }}
          resources: {{ toJson .Values.scheduler.resources }}
          securityContext: {{- include "moorage.restricted" . | nindent 12 }}
          volumeMounts:
            - {name: scheduler, mountPath: /etc/scheduler, readOnly: true}
      volumes:
        - name: config
          configMap: {name: {{ $name }}}
        - name: scheduler
          configMap: {name: {{ $name }}-scheduler}
        - name: token
          secret:
            secretName: {{ include "moorage.tokenSecret" . | quote }}
            items: [{key: token, path: token}]
        - name: tmp
          emptyDir: {}
