{{- /* Whoever may view or create pods in a namespace may do the same with profiles. */}}
{{- if empty .Values.namespaces }}
{{- $reading := list "get" "list" "watch" }}
{{- range $role, $verbs := dict "view" $reading "edit" (concat $reading (list "create" "update" "patch" "delete")) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "modelprofile.name" $ }}-{{ $role }}
  labels:
    rbac.authorization.k8s.io/aggregate-to-{{ $role }}: "true"
rules:
  - apiGroups: [modelprofile.dev]
    resources: [modelprofiles]
    verbs: {{ toJson $verbs }}
{{- end }}
{{- end }}
