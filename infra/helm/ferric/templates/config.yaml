apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "ferric.name" . }}-config
data:
  ferric.conf: |
    {{- include "ferric.conf" . | trim | nindent 4 }}
