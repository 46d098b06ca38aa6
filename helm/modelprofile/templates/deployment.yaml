{{- $image := required "set image to the Dockerfile's target tools, in your registry" .Values.image }}
{{- $runner := required "set runnerImage to the Dockerfile's target runner, in your registry" .Values.runnerImage }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "modelprofile.metadata" . | nindent 2 }}
spec:
  replicas: {{ .Values.operator.replicas }}
  # Two versions at once would each undo what the other builds.
  strategy:
    type: Recreate
  selector:
    matchLabels:
      {{- include "modelprofile.labels" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "modelprofile.labels" . | nindent 8 }}
    spec:
      serviceAccountName: {{ include "modelprofile.name" . }}
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        runAsGroup: 1000
        seccompProfile:
          type: RuntimeDefault
      {{- with .Values.imagePullSecrets }}
      imagePullSecrets: {{ toJson . }}
      {{- end }}
      {{- range $field := list "nodeSelector" "tolerations" "priorityClassName" }}
      {{- with get $.Values.operator $field }}
      {{ $field }}: {{ toJson . }}
      {{- end }}
      {{- end }}
      {{- if gt (int .Values.operator.replicas) 1 }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "modelprofile.labels" . | nindent 14 }}
      {{- end }}
      containers:
        - name: operator
          image: {{ $image | quote }}
          imagePullPolicy: {{ .Values.imagePullPolicy }}
          command: [python3, -m, modelprofile_operator]
          env:
            - name: MODELPROFILE_IMAGE
              value: {{ $image | quote }}
            - name: MODELPROFILE_RUNNER_IMAGE
              value: {{ $runner | quote }}
            - name: MODELPROFILE_CONFIG
              value: {{ include "modelprofile.config" . | quote }}
            - name: USER
              value: modelprofile
          ports:
            - {name: metrics, containerPort: 8080}
            - {name: health, containerPort: 8081}
          startupProbe:
            httpGet: {path: /healthz, port: health}
            periodSeconds: 1
            failureThreshold: 300
          livenessProbe:
            httpGet: {path: /healthz, port: health}
            timeoutSeconds: 10
            periodSeconds: 20
          resources: {{ toJson .Values.operator.resources }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
