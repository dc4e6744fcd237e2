# A list from `kubectl get`, without the values of Secrets and without the bulk that says nothing about a fault.

def object:
  del(.metadata | .managedFields, .resourceVersion, .generateName)
  | del(.metadata.annotations["kubectl.kubernetes.io/last-applied-configuration"])
  | if .kind == "Secret" then .data |= map_values("")
    elif .kind == "CertificateRequest" or .kind == "Order" then
      del(.spec | .request, .extra, .groups, .uid, .username)
      | del(.status | .certificate, .ca, .authorizations[]?.challenges)
    elif .kind == "ReplicaSet" then del(.spec.template)
    elif .kind == "Pod" then
      .spec |= {nodeName, containers: [.containers[] | {name, image, args, ports}]}
      | .status |= {phase, podIP, conditions: [.conditions[]? | select(.type == "Ready")],
          containerStatuses: [.containerStatuses[]? | {name, ready, restartCount, state, lastState}]}
    else . end
  | del(.. | .containerID?)
  | walk(if type == "object" then with_entries(select(.value != null)) else . end);

def event:
  {involvedObject: (.involvedObject | {kind, name}), type, reason, message, count: (.count // 1),
   lastTimestamp: (.lastTimestamp // .eventTime // .metadata.creationTimestamp)};

# Every pod and every issuance has these.
def is_routine:
  .type == "Normal" and (.involvedObject.kind | IN("Pod", "ReplicaSet", "Deployment", "CertificateRequest"));

{
  objects: [.items[] | select(.kind != "Event") | object],
  events: ([.items[] | select(.kind == "Event" and (is_routine | not)) | event] | sort_by(.lastTimestamp))
}
