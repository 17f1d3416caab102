# rollupd with Redis and MySQL on one host. There are no default secrets, so
# make them once, and keep the file:
#
#   for name in ROLLUPD_ADMIN_KEY REDIS_PASSWORD MYSQL_PASSWORD; do
#     echo "$name=$(openssl rand -hex 32)"
#   done > .env
#   docker compose up --detach --wait
name: rollupd

services:
  rollupd:
    build: .
    restart: unless-stopped
    environment:
      ROLLUPD_ADMIN_KEY: ${ROLLUPD_ADMIN_KEY:?put it in .env, as the top of docker-compose.yml shows}
      ROLLUPD_REDIS: redis://:${REDIS_PASSWORD:?put it in .env, as the top of docker-compose.yml shows}@redis:6379
      ROLLUPD_MYSQL: rollupd:${MYSQL_PASSWORD:?put it in .env, as the top of docker-compose.yml shows}@tcp(mysql:3306)/rollupd
      ROLLUPD_TIMEZONE: ${ROLLUPD_TIMEZONE:-UTC}
    ports:
      - 127.0.0.1:${HTTP_PORT:-8080}:8080
    volumes:
      - journal:/data
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    stop_grace_period: 60s
    healthcheck:
      test: [CMD, rollupd, ready]
      interval: 5s
      timeout: 3s
      start_period: 30s
    depends_on:
      redis: { condition: service_healthy }
      mysql: { condition: service_healthy }

  redis:
    image: redis:7.4-alpine
    restart: unless-stopped
    # The append-only file protects entries from XADD until their checkpoint.
    command:
      - redis-server
      - --maxmemory-policy
      - noeviction
      - --maxmemory
      - ${REDIS_MAXMEMORY:-1gb}
      - --appendonly
      - "yes"
      - --requirepass
      - ${REDIS_PASSWORD:?}
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?}
    ports:
      - 127.0.0.1:${REDIS_PORT:-6379}:6379
    volumes:
      - redis:/data
    healthcheck:
      test: [CMD-SHELL, redis-cli ping | grep -q PONG]
      interval: 5s
      timeout: 3s
      start_period: 30s

  mysql:
    image: mysql:8.4
    restart: unless-stopped
    environment:
      MYSQL_DATABASE: rollupd
      MYSQL_USER: rollupd
      MYSQL_PASSWORD: ${MYSQL_PASSWORD:?}
      MYSQL_RANDOM_ROOT_PASSWORD: "yes"
    ports:
      - 127.0.0.1:${MYSQL_PORT:-3306}:3306
    volumes:
      - database:/var/lib/mysql
    healthcheck:
      # Over TCP, because the first start runs a temporary server on the socket.
      test: [CMD-SHELL, 'MYSQL_PWD="$$MYSQL_PASSWORD" mysql -h 127.0.0.1 -u rollupd -e "DO 1" rollupd']
      interval: 5s
      timeout: 3s
      start_period: 120s

volumes:
  journal:
  redis:
  database:
