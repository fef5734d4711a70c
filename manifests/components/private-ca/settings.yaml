# Tasks mount flexjudge-ca wherever that exists, and use it only where this does.
apiVersion: v1
kind: ConfigMap
metadata:
  name: flexjudge-tls
data:
  SSL_CERT_FILE: /keys/ca/ca-bundle.crt
  REQUESTS_CA_BUNDLE: /keys/ca/ca-bundle.crt
  AWS_CA_BUNDLE: /keys/ca/ca-bundle.crt
  GIT_SSL_CAINFO: /keys/ca/ca-bundle.crt
