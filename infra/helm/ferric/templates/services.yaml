{{- range $service, $needs := include "ferric.services" . | fromYaml }}
{{- $labels := include "ferric.labels" (list $ $service) }}
{{- range $name, $port := $needs.ports }}
{{- $outside := eq $name "http" }}
{{- $values := $outside | ternary (index $.Values.services $service).service dict }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ include "ferric.name" $ }}-{{ $service }}{{ if not $outside }}-rpc{{ end }}
  labels: {{- $labels | nindent 4 }}
  {{- with $values.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  {{- if eq $service "conductor" }}
  # Gateways call a conductor by its own name, from the moment that it has a lease.
  clusterIP: None
  publishNotReadyAddresses: true
  {{- end }}
  type: {{ $values.type | default "ClusterIP" }}
  selector: {{- $labels | nindent 4 }}
  ports:
    - { name: {{ $name }}, port: {{ $port }}, targetPort: {{ $name }} }
{{- end }}
{{- end }}
