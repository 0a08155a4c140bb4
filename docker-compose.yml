# Run deploy/setup.sh once, then: docker compose up --build --scale tracker=4
name: speechread

x-hardened: &hardened
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  logging:
    driver: local

x-environment: &environment
  SPEECHREAD_REDIS: redis://:${REDIS_PASSWORD:?run deploy/setup.sh first}@redis:6379
  SPEECHREAD_MODELS: /models
  SPEECHREAD_CACHE: /models/.cache
  SPEECHREAD_ENGLISH: ${SPEECHREAD_ENGLISH:-}

x-service: &service
  <<: *hardened
  build:
    context: .
    dockerfile: deploy/Dockerfile
  init: true
  user: "10001:10001"
  networks: [backend]
  stop_grace_period: 25s
  depends_on:
    redis:
      condition: service_healthy

x-worker: &worker
  <<: *service
  environment:
    <<: *environment
    SPEECHREAD_HEARTBEAT_FILE: /tmp/heartbeat
  volumes: ["models:/models:ro"]
  healthcheck:
    test: [CMD-SHELL, 'test -n "$$(find "$$SPEECHREAD_HEARTBEAT_FILE" -newermt "-10 seconds")"']
    interval: 10s
    start_period: 60s

services:
  proxy:
    <<: *hardened
    image: haproxy:3.0.11-alpine
    command: [haproxy, -f, /etc/speechread/haproxy.cfg]
    user: haproxy
    environment:
      LISTEN: 0.0.0.0:8080
      GATEWAYS: gateway:8000
    volumes: ["./deploy/haproxy.cfg:/etc/speechread/haproxy.cfg:ro"]
    ports: ["${SPEECHREAD_PUBLISH:-127.0.0.1:8000}:8080"]
    networks: [frontend, backend]
    mem_limit: 256m
    depends_on: [gateway]
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8080/healthz"]
      interval: 10s
      start_period: 30s

  gateway:
    <<: *service
    command: [speechread, serve]
    environment:
      <<: *environment
      SPEECHREAD_HOST: 0.0.0.0
      SPEECHREAD_PORT: "8000"
      SPEECHREAD_API_KEY: ${SPEECHREAD_API_KEY:?run deploy/setup.sh first}
      SPEECHREAD_ADMIN_KEY: ${SPEECHREAD_ADMIN_KEY:?run deploy/setup.sh first}
      SPEECHREAD_ALLOWED_ORIGINS: ${SPEECHREAD_ALLOWED_ORIGINS:-}
      SPEECHREAD_DEFAULT_MODEL: ${SPEECHREAD_DEFAULT_MODEL:-}
    volumes: ["models:/models"]
    mem_limit: 1g
    healthcheck:
      test: [CMD, python, -c, "import urllib.request; urllib.request.urlopen('http://127.0.0.1:8000/healthz')"]
      interval: 10s
      start_period: 30s

  tracker:
    <<: *worker
    command: [speechread, worker, tracker]
    mem_limit: 2g

  visual:
    <<: *worker
    command: [speechread, worker, visual]
    mem_limit: 512m

  audio:
    <<: *worker
    command: [speechread, worker, audio]
    mem_limit: 1g

  decoder:
    <<: *worker
    command: [speechread, worker, decoder]
    # Half of this is for "english".
    mem_limit: 3g

  trainer:
    <<: *worker
    command: [speechread, worker, trainer]
    volumes: ["models:/models"]
    mem_limit: 4g

  # No other service can reach the internet. Fetch "english" once with: docker compose run --rm pull
  pull:
    <<: *service
    profiles: [setup]
    command: [speechread, pull]
    restart: "no"
    environment:
      <<: *environment
      HF_HOME: /tmp/huggingface
    volumes: ["models:/models"]
    networks: [frontend]
    depends_on: []
    mem_limit: 2g

  redis:
    <<: *hardened
    image: redis:7.2.10-alpine
    command:
      - redis-server
      - --bind
      - 0.0.0.0
      - --port
      - "6379"
      - --requirepass
      - ${REDIS_PASSWORD:?run deploy/setup.sh first}
      - --dir
      - /data
      - --appendonly
      - "yes"
      - --appendfsync
      - everysec
      - --save
      - ""
      - --maxmemory
      - 2gb
      - --maxmemory-policy
      - noeviction
    user: redis
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?run deploy/setup.sh first}
    volumes: ["queue:/data"]
    networks: [backend]
    # Rewriting the append-only file forks, and can need as much again as maxmemory.
    mem_limit: 4g
    healthcheck:
      test: [CMD-SHELL, "redis-cli -p 6379 ping | grep -q PONG"]
      interval: 2s
      start_period: 30s

networks:
  frontend:
  backend:
    internal: true

volumes:
  models:
  queue:
