{{- if .Values.targets.enabled }}
{{- /* These are cluster-wide, and another namespace may have a release of the same name. */}}
{{- $name := print (include "modelprofile.name" .) "." .Release.Namespace }}
# RBAC cannot grant the right to patch only one annotation.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [pods]}
  matchConditions:
    - name: by-the-operator
      expression: request.userInfo.username == "system:serviceaccount:{{ .Release.Namespace }}:{{ include "modelprofile.name" . }}"
  variables:
    - {name: old, expression: 'oldObject.metadata.?annotations.orValue({})'}
    - {name: new, expression: 'object.metadata.?annotations.orValue({})'}
    - {name: labels, expression: 'oldObject.metadata.?labels.orValue({})'}
  validations:
    - message: the operator may change only the annotation modelprofile.dev/trace
      expression: >-
        object.spec == oldObject.spec &&
        object.metadata.?labels.orValue({}) == variables.labels &&
        object.metadata.?finalizers.orValue([]) == oldObject.metadata.?finalizers.orValue([]) &&
        object.metadata.?ownerReferences.orValue([]) == oldObject.metadata.?ownerReferences.orValue([]) &&
        object.metadata.?generateName.orValue("") == oldObject.metadata.?generateName.orValue("") &&
        variables.old.all(key, key == "modelprofile.dev/trace" || key in variables.new) &&
        variables.new.all(key, key == "modelprofile.dev/trace" || key in variables.old && variables.old[key] == variables.new[key])
    - message: the operator may annotate only its own pods, and those with the label modelprofile.dev/traceable
      expression: >-
        variables.labels[?"modelprofile.dev/traceable"].orValue("") == "true" ||
        "modelprofile.dev/profile-uid" in variables.labels
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ $name }}
spec:
  policyName: {{ $name }}
  validationActions: [Deny]
{{- with include "modelprofile.mutatingApi" . }}
---
apiVersion: {{ . }}
kind: MutatingAdmissionPolicy
metadata:
  name: {{ $name }}
spec:
  # A pod without the sidecar is better than no pod.
  failurePolicy: Ignore
  reinvocationPolicy: Never
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}
    objectSelector:
      matchExpressions:
        - {key: app.kubernetes.io/managed-by, operator: NotIn, values: [modelprofile]}
        - {key: app.kubernetes.io/name, operator: NotIn, values: [modelprofile]}
    {{- with $.Values.namespaces }}
    namespaceSelector:
      matchExpressions:
        - {key: kubernetes.io/metadata.name, operator: In, values: {{ toJson . }}}
    {{- end }}
  matchConditions:
    - name: not-added-yet
      expression: '!object.spec.?initContainers.orValue([]).exists(each, each.name == "modelprofile-sidecar")'
    # The sidecar could make these invalid.
    - name: linux-without-pod-level-resources
      expression: 'object.spec.?os.?name.orValue("linux") == "linux" && !has(object.spec.resources)'
  variables:
    - {name: image, expression: {{ toJson $.Values.image | quote }}}
    - {name: pullPolicy, expression: {{ toJson $.Values.imagePullPolicy | quote }}}
    {{- $amounts := dict "cpu" (toString $.Values.targets.sidecar.cpu) "memory" (toString $.Values.targets.sidecar.memory) }}
    - {name: resources, expression: {{ dict "requests" $amounts "limits" $amounts | toJson | quote }}}
  mutations:
    - patchType: JSONPatch
      jsonPatch:
        expression: |
          {{- $.Files.Get "files/sidecar.cel" | trim | nindent 10 }}
    {{- range $.Values.imagePullSecrets }}
    - patchType: JSONPatch
      jsonPatch:
        expression: >-
          (has(object.spec.imagePullSecrets) ? [] : [JSONPatch{op: "add", path: "/spec/imagePullSecrets", value: []}]) +
          (object.spec.?imagePullSecrets.orValue([]).exists(each, each.name == {{ toJson .name }}) ? [] :
          [JSONPatch{op: "add", path: "/spec/imagePullSecrets/-", value: {{ toJson . }}}])
    {{- end }}
---
apiVersion: {{ . }}
kind: MutatingAdmissionPolicyBinding
metadata:
  name: pods.{{ $name }}
spec:
  policyName: {{ $name }}
  matchResources:
    objectSelector:
      matchLabels: {modelprofile.dev/traceable: "true"}
---
apiVersion: {{ . }}
kind: MutatingAdmissionPolicyBinding
metadata:
  name: namespaces.{{ $name }}
spec:
  policyName: {{ $name }}
  matchResources:
    namespaceSelector:
      matchLabels: {modelprofile.dev/traceable: "true"}
    # A pod opts out with any other value.
    objectSelector:
      matchExpressions:
        - {key: modelprofile.dev/traceable, operator: DoesNotExist}
{{- end }}
{{- end }}
