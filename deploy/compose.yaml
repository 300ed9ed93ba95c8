# A whole cluster on one machine. docs/operate/deployment.md has the steps.
name: tickwork

x-role: &role
  image: tickwork:local
  pull_policy: never
  init: true
  restart: unless-stopped
  environment:
    TICKWORK_DRAIN_SECONDS: ${TICKWORK_DRAIN_SECONDS:-300}
    TICKWORK_DATABASE_URL: mysql://tickwork:${MYSQL_PASSWORD:?set it in deploy/.env}@mysql:3306/tickwork
    TICKWORK_REDIS_URL: redis://:${REDIS_PASSWORD:?set it in deploy/.env}@redis:6379/0
    TICKWORK_SECRET_KEY: ${TICKWORK_SECRET_KEY:?set it in deploy/.env}
    TICKWORK_PUBLIC_URL: ${TICKWORK_PUBLIC_URL:?set it in deploy/.env}
    TICKWORK_TRUSTED_PROXIES: 172.29.87.2
  env_file:
    - { path: settings.env, required: false }
  depends_on:
    migrate: { condition: service_completed_successfully }
    redis: { condition: service_started }

x-trigger: &trigger
  <<: *role
  user: root # So that tasks run as other users, who cannot read the settings above.
  stop_grace_period: 6m # It drains, and then stops its runs: no task outlives its container.

x-web: &web
  <<: *role
  command: [web, --bind, "0.0.0.0:8000"]
  stop_grace_period: 15s
  healthcheck:
    test: [CMD, python3, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/healthz')"]
    interval: 5s
    timeout: 5s
    start_period: 30s

services:
  mysql:
    image: mysql:8.4
    restart: unless-stopped
    command: [--max-connections=300, --binlog-expire-logs-seconds=259200]
    environment:
      MYSQL_ROOT_PASSWORD: ${MYSQL_ROOT_PASSWORD:?set it in deploy/.env}
      MYSQL_DATABASE: tickwork
      MYSQL_USER: tickwork
      MYSQL_PASSWORD: ${MYSQL_PASSWORD:?set it in deploy/.env}
    volumes: [mysql:/var/lib/mysql]
    stop_grace_period: 1m
    healthcheck:
      # Over TCP, which the server that first fills the volume does not answer.
      test: [CMD, mysqladmin, ping, --host=127.0.0.1, --silent]
      interval: 5s
      start_period: 3m

  redis:
    image: redis:7.2
    restart: unless-stopped
    # Nothing in it needs to be kept.
    command: [redis-server, --save, "", --requirepass, "${REDIS_PASSWORD:?set it in deploy/.env}"]

  migrate:
    <<: *role
    build: { context: .., dockerfile: deploy/Dockerfile }
    command: [migrate]
    restart: "no"
    depends_on:
      mysql: { condition: service_healthy }

  trigger-1:
    <<: *trigger
    command: [trigger, --name, trigger-1]
    volumes: [trigger-1:/var/lib/tickwork:nocopy] # Or it would belong to the image's user.
  trigger-2:
    <<: *trigger
    command: [trigger, --name, trigger-2]
    volumes: [trigger-2:/var/lib/tickwork:nocopy]

  monitor-1: { <<: *role, command: [monitor, --name, monitor-1] }
  monitor-2: { <<: *role, command: [monitor, --name, monitor-2] }

  worker-1: { <<: *role, command: [worker, --name, worker-1] }
  worker-2: { <<: *role, command: [worker, --name, worker-2] }

  web-1:
    <<: *web
    networks: { default: {}, front: { ipv4_address: 172.29.87.3 } }
  web-2:
    <<: *web
    networks: { default: {}, front: { ipv4_address: 172.29.87.4 } }

  nginx:
    image: nginx:1.28
    restart: unless-stopped
    ports: ["80:80", "443:443"]
    volumes:
      - ./nginx/tickwork.conf:/etc/nginx/conf.d/default.conf:ro
      - ./nginx/upstream.compose.conf:/etc/nginx/conf.d/upstream.conf:ro
      - ./tls:/etc/tickwork/tls:ro
    networks: { front: { ipv4_address: 172.29.87.2 } }

networks:
  # Fixed addresses, as nginx looks a name up only when it starts.
  front:
    ipam:
      config: [{ subnet: 172.29.87.0/28, ip_range: 172.29.87.8/29 }]

volumes:
  mysql:
  trigger-1:
  trigger-2:
