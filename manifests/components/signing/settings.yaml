# Tasks mount the keys wherever those exist, and use them only where this does.
apiVersion: v1
kind: ConfigMap
metadata:
  name: flexjudge-signing
data:
  FLEXJUDGE_TRUSTED_KEYS: /keys/trusted
  # The promoting task alone has this file, and the variable that names it.
  SIGNING_KEY_FILE: /keys/signing/signing.key
