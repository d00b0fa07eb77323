{{- /*
With Parallel pods, the StatefulSet controller waits only for those that it has already updated, and
heeds no disruption budget. So it would take member 3 while member 1 recovers, and lose the quorum.
This refuses it a running pod while another is not ready. The controller tries again by itself.
*/}}
{{- if and .Values.rolloutGuard .Values.replicas }}
{{- $name := printf "%s.%s" (include "paddock.name" .) .Release.Namespace }}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name }}
  labels: {{- include "paddock.labels" . | nindent 4 }}
spec:
  paramKind: {apiVersion: v1, kind: Pod} # It is evaluated once for each member.
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [DELETE]}
    namespaceSelector:
      matchLabels: {kubernetes.io/metadata.name: {{ quote .Release.Namespace }}}
    objectSelector:
      matchLabels: {{- include "paddock.memberLabels" . | nindent 8 }}
  matchConditions:
    - name: by-the-controller
      expression: request.userInfo.username == 'system:serviceaccount:kube-system:statefulset-controller'
    - name: of-a-running-pod # Even one that is not ready may be intact, and only amid an election.
      expression: oldObject.status.phase == 'Running'
  validations:
    - expression: >-
        params.metadata.name == oldObject.metadata.name || !has(params.metadata.deletionTimestamp) &&
        params.?status.?conditions.orValue([]).exists(c, c.type == 'Ready' && c.status == 'True')
      messageExpression: "'the rollout waits for ' + params.metadata.name + ', which is not ready; if that needs the update, delete its pod'"
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ $name }}
  labels: {{- include "paddock.labels" . | nindent 4 }}
spec:
  policyName: {{ $name }}
  validationActions: [Deny]
  paramRef:
    namespace: {{ quote .Release.Namespace }}
    selector:
      matchLabels: {{- include "paddock.memberLabels" . | nindent 8 }}
    parameterNotFoundAction: Allow
{{- end }}
