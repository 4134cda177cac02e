# One server and two workers on ClickHouse and Redis. See docs/operations.md.
name: steplens

x-steplens: &steplens
  build: .
  init: true
  restart: unless-stopped
  stop_grace_period: 40s

x-redis-url: &redis-url redis://:${REDIS_PASSWORD:?set REDIS_PASSWORD}@redis:6379/0

services:
  server:
    <<: *steplens
    env_file:
      - path: .env
        required: false
    environment:
      STEPLENS_OPERATOR_KEY: ${STEPLENS_OPERATOR_KEY:?set STEPLENS_OPERATOR_KEY to at least 24 random characters}
      STEPLENS_CLICKHOUSE_URL: http://steplens:${CLICKHOUSE_PASSWORD:?set CLICKHOUSE_PASSWORD}@clickhouse:8123
      STEPLENS_REDIS_URL: *redis-url
    # steplens does not speak TLS. Put a proxy that does in front before opening these to other machines.
    ports:
      - 127.0.0.1:4317:4317
      - 127.0.0.1:4318:4318
    healthcheck:
      test: [CMD, python, -c, "from urllib.request import urlopen; urlopen('http://127.0.0.1:4318/healthz')"]
      interval: 10s
      start_period: 30s
    depends_on:
      clickhouse:
        condition: service_healthy
      redis:
        condition: service_started

  worker:
    <<: *steplens
    command: [worker]
    environment:
      STEPLENS_REDIS_URL: *redis-url
    deploy:
      replicas: 2
    depends_on: [redis]

  clickhouse:
    image: clickhouse/clickhouse-server:26.12
    restart: unless-stopped
    environment:
      CLICKHOUSE_USER: steplens
      CLICKHOUSE_PASSWORD: ${CLICKHOUSE_PASSWORD:?set CLICKHOUSE_PASSWORD}
    volumes:
      - clickhouse:/var/lib/clickhouse
      - ./deploy/clickhouse.xml:/etc/clickhouse-server/config.d/steplens.xml:ro
    ulimits:
      nofile: 262144
    healthcheck:
      test: [CMD, wget, --quiet, --spider, "http://127.0.0.1:8123/ping"]
      interval: 5s
      start_period: 60s

  # It holds nothing that cannot be made again, so it writes nothing to disk.
  redis:
    image: redis:7-alpine
    restart: unless-stopped
    command: [redis-server, --save, "", --requirepass, "${REDIS_PASSWORD:?set REDIS_PASSWORD}"]

volumes:
  clickhouse:
