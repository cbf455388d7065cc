{{- define "ironhand.selector" -}}
app.kubernetes.io/name: ironhand
app.kubernetes.io/instance: {{ .Release.Name }}
{{- end }}

{{- define "ironhand.sandboxes" -}}
{{ .Values.sandboxes.namespace | default (printf "%s-sandboxes" .Release.Name) }}
{{- end }}

{{/* What the server and its upgrade step have in common. */}}
{{- define "ironhand.container" -}}
image: {{ required "set `image` to the one that you built from the Dockerfile" .Values.image | quote }}
imagePullPolicy: {{ .Values.imagePullPolicy }}
envFrom:
  - secretRef:
      name: {{ required "set `secret` to a Secret with IRONHAND_STORE_URL and SESSION_API_KEY" .Values.secret | quote }}
env:
  - name: POD_IP
    valueFrom: {fieldRef: {fieldPath: status.podIP}}
  # Without it each replica would open SQLite on the shared volume, so no pod starts.
  - name: IRONHAND_STORE_URL
    valueFrom: {secretKeyRef: {name: {{ .Values.secret | quote }}, key: IRONHAND_STORE_URL}}
  # Without it the log would show a token.
  - name: SESSION_API_KEY
    valueFrom: {secretKeyRef: {name: {{ .Values.secret | quote }}, key: SESSION_API_KEY}}
volumeMounts:
  - {name: files, mountPath: /var/lib/ironhand}
  - {name: temp, mountPath: /tmp}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
resources: {{ toJson .Values.resources }}
{{- end }}
