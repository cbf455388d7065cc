{{- $service := printf "%s.%s" .Release.Name .Release.Namespace }}
{{- $own := dict
  "workspace" "kubernetes"
  "image.name" .Values.sandboxes.image
  "kubernetes.namespace" (include "ironhand.sandboxes" .)
  "server.hosts" (concat .Values.hosts (list .Release.Name $service (print $service ".svc") (print $service ".svc.cluster.local")))
}}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels: {{- include "ironhand.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- include "ironhand.selector" . | nindent 8 }}
    spec:
      serviceAccountName: {{ .Release.Name }}
      enableServiceLinks: false
      # Twenty seconds for steps to end, and then time to close the sandboxes.
      terminationGracePeriodSeconds: 75
      imagePullSecrets: {{ toJson .Values.imagePullSecrets }}
      nodeSelector: {{ toJson .Values.nodeSelector }}
      tolerations: {{ toJson .Values.tolerations }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- include "ironhand.selector" . | nindent 14 }}
      securityContext:
        runAsNonRoot: true
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      initContainers:
        - name: upgrade
          command: [sh, -c, "mkdir -p projects && exec ironhand store upgrade"]
          {{- include "ironhand.container" . | nindent 10 }}
      containers:
        - name: server
          args:
            - serve
            - --host=0.0.0.0
            - --root=projects
            - --set=server.peer_address=$(POD_IP):8000
            {{- range $key, $value := mergeOverwrite $own .Values.settings }}
            - {{ printf "--set=%s=%s" $key (toJson $value) | replace "$" "$$" | toJson }}
            {{- end }}
          ports:
            - {name: http, containerPort: 8000}
          startupProbe: {httpGet: {path: /health, port: http}, periodSeconds: 2, failureThreshold: 90}
          livenessProbe: {httpGet: {path: /health, port: http}, periodSeconds: 10, timeoutSeconds: 5}
          readinessProbe: {httpGet: {path: /ready, port: http}, periodSeconds: 3, timeoutSeconds: 6}
          {{- include "ironhand.container" . | nindent 10 }}
      volumes:
        - name: files
          persistentVolumeClaim:
            claimName: {{ .Values.volume.existingClaim | default .Release.Name }}
        - name: temp
          emptyDir: {}
