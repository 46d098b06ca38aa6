# For a namespace that denies all traffic by default: lets the nodes of a run find and reach each other.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: modelprofile-runs
spec:
  podSelector: &runs
    matchLabels: {app.kubernetes.io/managed-by: modelprofile, app.kubernetes.io/component: run}
  policyTypes: [Ingress, Egress]
  ingress:
    - from: [{podSelector: *runs}]
      ports: [{protocol: TCP, port: 1024, endPort: 65535}]
  egress:
    - to: [{podSelector: *runs}]
      ports: [{protocol: TCP, port: 1024, endPort: 65535}]
    - ports: [{protocol: UDP, port: 53}, {protocol: TCP, port: 53}]
