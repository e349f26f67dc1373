# The whole stack on one machine. Run make-secrets.sh first.
name: memesift

x-settings: &settings
  MEMESIFT_KAFKA: kafka:9092
  MEMESIFT_DATABASE_URL: postgresql://memesift:${POSTGRES_PASSWORD:?Run make-secrets.sh}@postgres:5432/memesift
  MEMESIFT_TORCHSERVE_URL: http://serve:8080
  MEMESIFT_SERVE_HOST: 0.0.0.0
  MEMESIFT_SERVE_PORT: "8080"
  MEMESIFT_METRICS_HOST: 0.0.0.0
  MEMESIFT_METRICS_PORT: "9100"
  MEMESIFT_CONSOLE_HOST: 0.0.0.0
  MEMESIFT_CONSOLE_PORT: "8000"
  MEMESIFT_CONSOLE_URL: ${CONSOLE_URL:-http://localhost:8000}

x-memesift: &memesift
  image: memesift
  pull_policy: never
  environment: *settings
  init: true
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

services:
  worker:
    <<: *memesift
    command: [worker]
  serve:
    <<: *memesift
    command: [serve]
    # Only this service builds the image: parallel builds of one tag collide.
    build: { context: .., dockerfile: deploy/Dockerfile }
    # TorchServe outlives its model worker, and Docker restarts no container for being unhealthy.
    # So the tenth failure in a row stops the container, and `restart` starts it again.
    healthcheck:
      test:
        - CMD-SHELL
        - |
          failures=/dev/shm/failed-probes
          MEMESIFT_TORCHSERVE_URL=http://127.0.0.1:8080 timeout 40 memesift status --part torchserve \
            && rm -f $$failures && exit 0
          echo >> $$failures
          [ $$(wc -l < $$failures) -ge 10 ] && rm $$failures && kill 1
          exit 1
      interval: 30s
      timeout: 45s
  console:
    <<: *memesift
    command: [console, --no-link]
    ports: ["127.0.0.1:8000:8000"]
  trainer:
    <<: *memesift
    command: [retrain, --schedule]

  postgres:
    image: pgvector/pgvector:0.8.1-pg18
    command: [postgres, -c, log_min_error_statement=panic] # statements hold captions
    environment:
      POSTGRES_USER: memesift
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?Run make-secrets.sh}
    shm_size: 512mb
    volumes: ["postgres:/var/lib/postgresql"]
    restart: unless-stopped

  kafka:
    image: apache/kafka:4.1.1
    environment:
      KAFKA_NODE_ID: "1"
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_LISTENERS: INTERNAL://:9092,CONTROLLER://localhost:9093,PLATFORM://:9094
      KAFKA_ADVERTISED_LISTENERS: INTERNAL://kafka:9092,PLATFORM://${PUBLIC_HOST:?Run make-secrets.sh}:9094
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: INTERNAL:PLAINTEXT,CONTROLLER:PLAINTEXT,PLATFORM:SASL_SSL
      KAFKA_INTER_BROKER_LISTENER_NAME: INTERNAL
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_LISTENER_NAME_PLATFORM_SASL_ENABLED_MECHANISMS: PLAIN
      KAFKA_LISTENER_NAME_PLATFORM_PLAIN_SASL_JAAS_CONFIG: >-
        org.apache.kafka.common.security.plain.PlainLoginModule required
        user_platform="${PLATFORM_PASSWORD:?Run make-secrets.sh}";
      KAFKA_LISTENER_NAME_PLATFORM_SSL_KEYSTORE_TYPE: PEM
      KAFKA_LISTENER_NAME_PLATFORM_SSL_KEYSTORE_LOCATION: /run/secrets/kafka
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: "1"
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: "1"
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: "1"
      KAFKA_LOG_ROLL_HOURS: "24"
      KAFKA_LOG_FLUSH_INTERVAL_MS: "1000"
      KAFKA_LOG_FLUSH_SCHEDULER_INTERVAL_MS: "1000"
    ports: ["9094:9094"]
    secrets: [kafka]
    volumes: ["kafka:/var/lib/kafka/data"]
    restart: unless-stopped

  prometheus:
    image: prom/prometheus:v3.5.0
    volumes: ["./prometheus:/etc/prometheus:ro", "prometheus:/prometheus"]
    restart: unless-stopped

  grafana:
    image: grafana/grafana:12.1.0
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?Run make-secrets.sh}
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - ./grafana/datasource.yaml:/etc/grafana/provisioning/datasources/memesift.yaml:ro
      - ./grafana/provider.yaml:/etc/grafana/provisioning/dashboards/memesift.yaml:ro
      - ./grafana/dashboards:/etc/grafana/dashboards:ro
      - grafana:/var/lib/grafana
    restart: unless-stopped

secrets:
  kafka: { file: secrets/kafka.pem }

volumes: { postgres: {}, kafka: {}, prometheus: {}, grafana: {} }
