{{- if .Values.replicas }}
apiVersion: v1
kind: Service
metadata:
  name: {{ include "paddock.name" . }}
  labels: {{- include "paddock.labels" . | nindent 4 }}
spec:
  selector: {{- include "paddock.memberLabels" . | nindent 4 }}
  ports:
    - {name: client, port: {{ include "paddock.clientPort" . }}, targetPort: client}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ include "paddock.name" . }}-peers
  labels: {{- include "paddock.memberLabels" . | nindent 4 }}
spec:
  clusterIP: None
  publishNotReadyAddresses: true # Members must find each other to become ready.
  selector: {{- include "paddock.memberLabels" . | nindent 4 }}
  ports:
    - {name: client, port: {{ include "paddock.clientPort" . }}, targetPort: client}
    - {name: quorum, port: 2888, targetPort: quorum}
    - {name: election, port: 3888, targetPort: election}
    - {name: admin, port: 8080, targetPort: admin}
{{- end }}
