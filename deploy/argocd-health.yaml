# Teaches Argo CD the health of a ModelProfile; without it, sync waves pass at once.
#   kubectl -n argocd patch configmap argocd-cm --patch-file deploy/argocd-health.yaml
data:
  resource.customizations.health.modelprofile.dev_ModelProfile: |
    local status = obj.status
    if status == nil or status.observedGeneration ~= obj.metadata.generation then
      return {status = "Progressing", message = "Waiting for the operator to see this spec."}
    end
    local health = "Progressing"
    if status.phase == "Succeeded" then
      health = "Healthy"
    elseif status.phase == "Failed" then
      health = "Degraded"
    elseif status.reason == "Suspended" then
      health = "Suspended"
    end
    return {status = health, message = status.reason .. ": " .. status.message}
