# deploy/make-secrets && docker compose up --detach
# docs/guides/deploy.md has the rest.
name: storeywatch

x-environment: &environment
  STOREYWATCH_REDIS_URL: redis://:${REDIS_PASSWORD:?run deploy/make-secrets}@redis:6379
  STOREYWATCH_PUBLIC_URL: ${STOREYWATCH_PUBLIC_URL:-http://localhost:8000}

x-token: &token
  STOREYWATCH_TOKEN: ${STOREYWATCH_TOKEN:?run deploy/make-secrets}

x-webhook: &webhook
  STOREYWATCH_WEBHOOK_URL: ${STOREYWATCH_WEBHOOK_URL:-}
  STOREYWATCH_WEBHOOK_SECRET: ${STOREYWATCH_WEBHOOK_SECRET:-}

x-service: &service
  restart: unless-stopped
  logging: {driver: local}  # rotates, which the default does not

x-storeywatch: &storeywatch
  <<: *service
  image: storeywatch:local
  pull_policy: never
  init: true
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  stop_grace_period: 30s
  healthcheck: {disable: true}  # `serve` restarts its own processes; only the API has a port
  environment: *environment
  volumes:
    - data:/data  # the archive, which api and refit must share
    - kernels:/var/cache/storeywatch
  depends_on:
    redis: {condition: service_healthy}

services:
  api:
    <<: *storeywatch
    build: .
    pull_policy: build
    command: [serve, --roles, api]
    environment:
      <<: [*environment, *token, *webhook]
    healthcheck: {disable: false}
    ports: ["${STOREYWATCH_BIND:-127.0.0.1}:8000:8000"]

  predict:
    <<: *storeywatch
    command: [serve, --roles, predict]

  refit:
    <<: *storeywatch
    command: [serve, --roles, refit]

  notify:
    <<: *storeywatch
    command: [serve, --roles, notify]
    environment:
      <<: [*environment, *webhook]

  demo:
    <<: *storeywatch
    profiles: [demo]
    command: [demo, --url, "http://api:8000"]
    environment: *token
    depends_on:
      api: {condition: service_healthy}

  redis:
    <<: *service
    image: redis:7.4-alpine
    command: >-
      redis-server --bind 0.0.0.0 --port 6379 --requirepass "${REDIS_PASSWORD}"
      --dir /data --appendonly yes --appendfsync always --save "" --rdbcompression no
      --maxmemory ${REDIS_MAX_MEMORY:-2gb} --maxmemory-policy noeviction
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD}
    healthcheck:
      test: [CMD, redis-cli, -e, -p, "6379", ping]
      interval: 5s
      start_period: 5m  # it reads its log first
    volumes: ["redis:/data"]

  # Runs once at each start, so that Prometheus holds a token that can only read.
  scrape-token:
    <<: *storeywatch
    restart: "no"
    entrypoint: [python, /etc/scrape_token.py]
    command: ["http://api:8000", /data/token]
    environment: *token
    volumes:
      - ./deploy/prometheus/scrape_token.py:/etc/scrape_token.py:ro
      - scrape-token:/data
    depends_on:
      api: {condition: service_healthy}

  # Prometheus and Alertmanager ask for no password, so their ports stay on this machine.
  prometheus:
    <<: *service
    image: prom/prometheus:v3.5.0
    command:
      - --config.file=/etc/prometheus/prometheus.yml
      - --storage.tsdb.path=/prometheus
      - --storage.tsdb.retention.time=${PROMETHEUS_RETENTION:-90d}
      - --web.listen-address=0.0.0.0:9090
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ./deploy/prometheus:/etc/prometheus:ro
      - scrape-token:/run/storeywatch:ro
      - prometheus:/prometheus
    depends_on:
      scrape-token: {condition: service_completed_successfully}

  alertmanager:
    <<: *service
    image: prom/alertmanager:v0.28.1
    command:
      - --config.file=/etc/alertmanager/alertmanager.yml
      - --storage.path=/alertmanager
      - --web.listen-address=0.0.0.0:9093
      - --cluster.listen-address=
    ports: ["127.0.0.1:9093:9093"]
    volumes:
      - ./deploy/alertmanager:/etc/alertmanager:ro
      - alertmanager:/alertmanager

  grafana:
    <<: *service
    image: grafana/grafana:12.1.0
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?run deploy/make-secrets}
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/fleet.json
    ports: ["${STOREYWATCH_BIND:-127.0.0.1}:3000:3000"]
    volumes:
      - ./deploy/grafana/provisioning:/etc/grafana/provisioning:ro
      - ./deploy/grafana/dashboards:/etc/grafana/dashboards:ro
      - grafana:/var/lib/grafana

volumes:
  alertmanager:
  data:
  grafana:
  kernels:
  prometheus:
  redis:
  scrape-token:
