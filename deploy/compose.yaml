# The whole system on one machine, watching a stream with one drift and two attacks.
# See docs/deployment.md.
name: driftsieve

x-confined: &confined
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  restart: unless-stopped
  logging:
    driver: local

x-driftsieve: &driftsieve
  <<: *confined
  image: driftsieve:cpu
  # It is built here. An image of this name in a registry would be a stranger's.
  pull_policy: never
  read_only: true
  tmpfs: ["/tmp:mode=1777"]
  environment:
    DRIFTSIEVE_CONFIG: /etc/driftsieve/driftsieve.toml
    OMP_NUM_THREADS: "1"
  volumes:
    - ./driftsieve.toml:/etc/driftsieve/driftsieve.toml:ro
  depends_on:
    kafka:
      condition: service_healthy
  # A service that has lost its broker takes up to 25 seconds to stop.
  stop_grace_period: 30s

x-readiness: &readiness
  interval: 10s
  timeout: 10s
  start_period: 2m

# The image has no curl. This asks for the address that follows it, through no proxy.
x-get: &get >-
  import sys, urllib.request as web;
  web.build_opener(web.ProxyHandler({})).open(sys.argv[1])

x-verifier: &verifier
  <<: *driftsieve
  healthcheck:
    <<: *readiness
    test: [CMD, python, -c, *get, "http://127.0.0.1:9472/readyz"]

services:
  kafka:
    <<: *confined
    image: apache/kafka:4.1.0
    ports: ["127.0.0.1:${KAFKA_PORT:-9092}:9092"]
    environment:
      CLUSTER_ID: ZHJpZnRzaWV2ZS1sb2NhbA
      KAFKA_NODE_ID: "1"
      KAFKA_PROCESS_ROLES: broker,controller
      # INSIDE is for the other services, and OUTSIDE for programs on this machine.
      KAFKA_LISTENERS: INSIDE://0.0.0.0:19092,OUTSIDE://0.0.0.0:9092,CONTROLLER://127.0.0.1:9093
      KAFKA_ADVERTISED_LISTENERS: INSIDE://kafka:19092,OUTSIDE://127.0.0.1:${KAFKA_PORT:-9092}
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: INSIDE:PLAINTEXT,OUTSIDE:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: INSIDE
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@127.0.0.1:9093
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      # A `state` topic that was created on first use would not be compacted.
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: "0"
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: "1"
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: "1"
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: "1"
    volumes:
      - kafka:/var/lib/kafka/data
    # Kafka's own tools would start a JVM each time. It opens this port once it can serve.
    healthcheck:
      test: [CMD, bash, -c, ": < /dev/tcp/127.0.0.1/19092"]
      interval: 5s
      start_period: 2m
    stop_grace_period: 30s

  agent:
    <<: *driftsieve
    build:
      context: ..
    command: [agent]
    healthcheck:
      <<: *readiness
      test: [CMD, python, -c, *get, "http://127.0.0.1:9471/readyz"]
    deploy:
      replicas: ${AGENTS:-2}

  verifier:
    <<: *verifier
    command: [verifier, --device=cpu]
    deploy:
      replicas: ${VERIFIERS:-1}

  verifier-gpu:
    <<: *verifier
    profiles: [gpu]
    image: driftsieve:cuda
    build:
      context: ..
      args:
        TORCH: cuda
    command: [verifier, --device=cuda]
    # Prometheus finds all workers under this name.
    networks:
      default:
        aliases: [verifier]
    deploy:
      resources:
        reservations:
          devices:
            - driver: nvidia
              count: 1
              capabilities: [gpu]

  replay:
    <<: *driftsieve
    restart: "no"
    command:
      - replay
      - hyperplane
      - --topic=payments
      - --partitions=2
      - --rate=${REPLAY_RATE:-100}
      # The last third is untouched, which leaves room for a drill.
      - --rows=60000
      - --drift-at=12000
      - --attack=flip:22000:8000:0.2
      - --attack=concept:40000:500

  # docker compose run --rm --use-aliases drill [OPTIONS]
  drill:
    <<: *driftsieve
    profiles: [drill]
    restart: "no"
    entrypoint:
      - driftsieve
      - drill
      - --metrics-host=0.0.0.0
      - --scorecard=/tmp/drill-scorecard.json
      - --report=/tmp/drill-scorecard.html
    command: [--attack=flip]

  prometheus:
    <<: *confined
    image: prom/prometheus:v3.5.0
    command:
      - --config.file=/etc/prometheus/compose.yml
      - --storage.tsdb.path=/prometheus
      - --web.listen-address=0.0.0.0:9090
    ports: ["127.0.0.1:${PROMETHEUS_PORT:-9090}:9090"]
    read_only: true
    volumes:
      - ./prometheus:/etc/prometheus:ro
      - prometheus:/prometheus

  grafana:
    <<: *confined
    image: grafana/grafana:12.3.1
    ports: ["127.0.0.1:${GRAFANA_PORT:-3000}:3000"]
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?choose one for Grafana's admin, in deploy/.env}
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/driftsieve.json
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      PROMETHEUS_URL: http://prometheus:9090
    volumes:
      - ./grafana/provisioning:/etc/grafana/provisioning:ro
      - ./grafana/driftsieve.json:/etc/grafana/dashboards/driftsieve.json:ro
      - grafana:/var/lib/grafana
    depends_on: [prometheus]

volumes:
  kafka:
  prometheus:
  grafana:
