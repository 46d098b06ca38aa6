{{- define "modelprofile.name" -}}
{{- contains "modelprofile" .Release.Name | ternary .Release.Name (print .Release.Name "-modelprofile") | trunc 63 | trimSuffix "-" }}
{{- end }}

{{- define "modelprofile.labels" -}}
app.kubernetes.io/name: modelprofile
app.kubernetes.io/instance: {{ .Release.Name | quote }}
app.kubernetes.io/component: operator
{{- end }}

{{- define "modelprofile.metadata" -}}
name: {{ include "modelprofile.name" . }}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "modelprofile.labels" . | nindent 2 }}
{{- end }}

{{/* What the operator reads from its environment. The images are apart, so that kustomize can set them. */}}
{{- define "modelprofile.config" -}}
{{- $config := pick .Values "imagePullPolicy" "imagePullSecrets" "namespaces" "policy" "resultsClaim" "stuckPodSeconds" }}
{{- $_ := set $config "publishResources" .Values.publish.resources }}
{{- $_ := set $config "tensorboardResources" .Values.tensorboard.resources }}
{{- $_ := set $config "allowTargets" .Values.targets.enabled }}
{{- toJson $config }}
{{- end }}

{{/* The cluster's API for MutatingAdmissionPolicy; empty where it has none. */}}
{{- define "modelprofile.mutatingApi" -}}
{{- if .Capabilities.APIVersions.Has "admissionregistration.k8s.io/v1/MutatingAdmissionPolicy" -}}
admissionregistration.k8s.io/v1
{{- else if .Capabilities.APIVersions.Has "admissionregistration.k8s.io/v1beta1/MutatingAdmissionPolicy" -}}
admissionregistration.k8s.io/v1beta1
{{- end }}
{{- end }}
