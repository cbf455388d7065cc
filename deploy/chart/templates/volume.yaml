{{- if not .Values.volume.existingClaim }}
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: {{ .Release.Name }}
  # It holds people's work and the secrets' key, so it outlasts the release.
  annotations: {helm.sh/resource-policy: keep}
spec:
  accessModes: [{{ .Values.volume.accessMode }}]
  {{- if kindIs "string" .Values.volume.storageClass }}
  storageClassName: {{ .Values.volume.storageClass | quote }}
  {{- end }}
  resources:
    requests:
      storage: {{ .Values.volume.size }}
{{- end }}
