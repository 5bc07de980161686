# Not values, but an object for `kubectl apply`: the login that strimzi.yaml uses, with what the
# workers, the relay and KEDA need for the input topic `points` and the app `driftnest`.
apiVersion: kafka.strimzi.io/v1  # v1beta2 before Strimzi 0.49
kind: KafkaUser
metadata:
  name: driftnest
  namespace: kafka
  labels:
    strimzi.io/cluster: my-cluster
spec:
  authentication:
    type: scram-sha-512
  authorization:
    type: simple
    acls:
      - resource: {type: topic, name: points, patternType: literal}
        operations: [Read, DescribeConfigs]
      - resource: {type: topic, name: driftnest., patternType: prefix}
        operations: [Read, Write, Create, Alter, DescribeConfigs]
      - resource: {type: topic, name: driftnest.repartition., patternType: prefix}
        operations: [Delete]
      - resource: {type: group, name: driftnest, patternType: literal}
        operations: [Read]
      - resource: {type: group, name: driftnest.watch, patternType: prefix}
        operations: [Read]
      - resource: {type: transactionalId, name: driftnest., patternType: prefix}
        operations: [Write]
