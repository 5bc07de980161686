apiVersion: v2
name: driftnest
description: Stream clustering and concept-drift alerts beside a Kafka cluster
type: application
version: 0.1.0
appVersion: "0.1.0"
kubeVersion: ">=1.27.0-0"
keywords: [kafka, clustering, concept-drift]
