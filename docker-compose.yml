# Apache Kafka, a worker, a simulated air-quality feed, and its alerts in the log:
#   docker compose up
# Add --profile monitoring before `up` for Prometheus and Grafana. Ports open on loopback only.
name: driftnest

x-driftnest: &driftnest
  build: .
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  depends_on:
    kafka: {condition: service_healthy}

services:
  kafka:
    image: apache/kafka:4.3.2
    attach: false
    restart: unless-stopped
    ports: ["127.0.0.1:9092:9092"]
    volumes: ["kafka:/var/lib/kafka/data"]
    # Any one setting replaces all of the image's defaults, so this is the whole configuration.
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: INSIDE://:19092,HOST://:9092,CONTROLLER://localhost:9093
      KAFKA_ADVERTISED_LISTENERS: INSIDE://kafka:19092,HOST://127.0.0.1:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: INSIDE:PLAINTEXT,HOST:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: INSIDE
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_OFFSETS_TOPIC_NUM_PARTITIONS: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      KAFKA_TRANSACTION_STATE_LOG_NUM_PARTITIONS: 1
      KAFKA_CONTROLLED_SHUTDOWN_ENABLE: "false" # With one node it can leave a transaction hanging.
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-topics.sh, --bootstrap-server, "kafka:19092", --list]
      start_period: 60s
      interval: 15s
      timeout: 15s

  worker:
    <<: *driftnest
    command:
      - worker
      - --topic=air
      - --period=168
      - --bind=0.0.0.0
      - --advertise=http://localhost:6066
      - --instance-id=worker
      - --log-format=text
    environment:
      DRIFTNEST_BROKERS: kafka:19092
      DRIFTNEST_API_TOKEN: ${DRIFTNEST_API_TOKEN:-}
    restart: unless-stopped
    stop_grace_period: 30s
    ports: ["127.0.0.1:6066:6066"]
    volumes: ["worker:/data"]
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as web; web.urlopen('http://127.0.0.1:6066/readyz')"]
      start_period: 60s
      interval: 10s

  # Sends the feed once, however often the stack is started.
  feed:
    <<: *driftnest
    entrypoint: [sh, -ec]
    command:
      - |
        test -e sent && exit
        driftnest generate air --out air.csv
        driftnest replay air.csv --topic=air
        touch sent
    environment:
      DRIFTNEST_BROKERS: kafka:19092
      DRIFTNEST_SPEED: ${DRIFTNEST_SPEED:-1209600}  # two weeks each second
    volumes: ["feed:/data"]

  alerts:
    <<: *driftnest
    command: [watch, --type=drift.*, --type=data.*, --log-format=text]
    environment:
      DRIFTNEST_BROKERS: kafka:19092
    restart: unless-stopped
    depends_on:
      worker: {condition: service_healthy}

  prometheus:
    image: prom/prometheus:v3.5.0
    profiles: [monitoring]
    attach: false
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ./deploy/compose/prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ./helm/files/alerts.yaml:/etc/prometheus/alerts.yaml:ro

  grafana:
    image: grafana/grafana:12.1.0
    profiles: [monitoring]
    attach: false
    ports: ["127.0.0.1:3000:3000"]
    # No account exists, so there is no default password. Visitors can only look.
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_DISABLE_LOGIN_FORM: "true"
      GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION: "true"
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/driftnest.json
    volumes:
      - ./deploy/compose/grafana-datasources.yml:/etc/grafana/provisioning/datasources/driftnest.yml:ro
      - ./deploy/compose/grafana-dashboards.yml:/etc/grafana/provisioning/dashboards/driftnest.yml:ro
      - ./helm/files/dashboard.json:/etc/grafana/dashboards/driftnest.json:ro

volumes:
  kafka:
  worker:
  feed:
