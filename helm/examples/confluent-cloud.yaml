# Take the two addresses from your cluster's page, and put its API keys in a Secret:
#   kubectl create secret generic confluent --from-env-file=FILE
# where FILE sets kafka-key, kafka-secret, registry-key and registry-secret.
settings:
  brokers: pkc-00000.eu-west-2.aws.confluent.cloud:9092
  topic: points
  app: driftnest
  sasl-mechanism: PLAIN
  # For plain JSON, drop the three schema-registry lines.
  schema-registry: https://psrc-00000.eu-west-2.aws.confluent.cloud

secrets:
  sasl-username: {name: confluent, key: kafka-key}
  sasl-password: {name: confluent, key: kafka-secret}
  schema-registry-username: {name: confluent, key: registry-key}
  schema-registry-password: {name: confluent, key: registry-secret}
