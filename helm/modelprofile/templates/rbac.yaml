{{- $name := include "modelprofile.name" . -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "modelprofile.metadata" . | nindent 2 }}
{{- $kind := empty .Values.namespaces | ternary "ClusterRole" "Role" }}
{{- range $namespace := .Values.namespaces | default (list "") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  name: {{ $name }}
  {{- with $namespace }}
  namespace: {{ quote . }}
  {{- end }}
rules:
  - apiGroups: [modelprofile.dev]
    resources: [modelprofiles]
    verbs: [list, watch]
  - apiGroups: [modelprofile.dev]
    resources: [modelprofiles/status]
    verbs: [update]
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [apps]
    resources: [deployments]
    verbs: [get, list, watch, create, patch, delete]
  # The garbage collector misses those of a Deployment that was made again during an outage, owner reference or not.
  - apiGroups: [apps]
    resources: [replicasets]
    verbs: [list, delete]
  - apiGroups: [""]
    resources: [services]
    verbs: [get, list, watch, create, patch, delete]
  # Deleting is for pods that the deletion of their Job left running.
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, watch, delete]
  {{- if $.Values.targets.enabled }}
  # targets.yaml holds this to one annotation.
  - apiGroups: [""]
    resources: [pods]
    verbs: [patch]
  {{- end }}
  # The operator cannot change or delete a claim, so it cannot lose results.
  - apiGroups: [""]
    resources: [persistentvolumeclaims]
    verbs: [get, list, watch, create]
  # To size its own containers so that the namespace accepts them.
  - apiGroups: [""]
    resources: [limitranges]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [events]
    verbs: [list, watch, create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  name: {{ $name }}
  {{- with $namespace }}
  namespace: {{ quote . }}
  {{- end }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ $name }}}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}, namespace: {{ quote $.Release.Namespace }}}
{{- end }}
