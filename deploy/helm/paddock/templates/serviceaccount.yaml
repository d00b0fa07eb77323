{{ include "paddock.serviceAccount" . }}
