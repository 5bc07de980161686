# For a Strimzi cluster called my-cluster in namespace kafka, with a TLS listener on 9093 that takes
# SCRAM-SHA-512. Apply strimzi-user.yaml, and install the chart in the namespace of the two Secrets.
settings:
  brokers: my-cluster-kafka-bootstrap.kafka.svc:9093
  topic: points
  app: driftnest
  sasl-mechanism: SCRAM-SHA-512
  sasl-username: driftnest

# If the listener takes mutual TLS, drop the three sasl- lines, and add:
#   tls-cert: {name: driftnest, key: user.crt}
#   tls-key: {name: driftnest, key: user.key}
secrets:
  sasl-password: {name: driftnest, key: password}
  tls-ca: {name: my-cluster-cluster-ca-cert, key: ca.crt}
