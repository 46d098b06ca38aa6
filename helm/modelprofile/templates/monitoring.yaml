apiVersion: v1
kind: Service
metadata:
  {{- include "modelprofile.metadata" . | nindent 2 }}
spec:
  selector:
    {{- include "modelprofile.labels" . | nindent 4 }}
  ports:
    - {name: metrics, port: 8080, targetPort: metrics}
{{- if .Values.monitoring.serviceMonitor }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "modelprofile.metadata" . | nindent 2 }}
    {{- with .Values.monitoring.labels }}{{ toYaml . | nindent 4 }}{{ end }}
spec:
  selector:
    matchLabels:
      {{- include "modelprofile.labels" . | nindent 6 }}
  endpoints:
    # The namespace label is a profile's, not the operator's.
    - {port: metrics, honorLabels: true}
{{- end }}
{{- if .Values.monitoring.alerts }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "modelprofile.metadata" . | nindent 2 }}
    {{- with .Values.monitoring.labels }}{{ toYaml . | nindent 4 }}{{ end }}
spec:
  {{- .Files.Get "files/alerts.yaml" | nindent 2 }}
{{- end }}
{{- if .Values.monitoring.dashboard }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "modelprofile.metadata" . | nindent 2 }}
    grafana_dashboard: "1"
data:
  modelprofile.json: {{ .Files.Get "files/dashboard.json" | quote }}
{{- end }}
