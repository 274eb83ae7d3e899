# There are no default secrets. Make them once, then start:
#
#   for name in POSTGRES_PASSWORD REDIS_PASSWORD ADMIN_TOKEN; do echo "$name=$(openssl rand -hex 24)"; done > .env
#   docker compose up --build --wait

services:
  catalog:
    build: .
    ports:
      - '127.0.0.1:3000:3000'
    environment:
      DATABASE_URL: postgres://catalog:${POSTGRES_PASSWORD:?see the top of docker-compose.yml}@postgres/catalog
      REDIS_URL: redis://:${REDIS_PASSWORD:?see the top of docker-compose.yml}@redis
      ADMIN_TOKEN: ${ADMIN_TOKEN:?see the top of docker-compose.yml}
    depends_on:
      postgres:
        condition: service_healthy
      redis:
        condition: service_started
    read_only: true
    tmpfs:
      - /tmp
    restart: unless-stopped
    stop_grace_period: 30s

  postgres:
    image: postgres:17
    environment:
      POSTGRES_USER: catalog
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD}
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      test: pg_isready --host 127.0.0.1 --username catalog
      interval: 2s
      retries: 30
    restart: unless-stopped

  # Only a cache: it saves nothing, and may evict anything.
  redis:
    image: redis:7
    command:
      - redis-server
      - --requirepass
      - ${REDIS_PASSWORD}
      - --save
      - ''
      - --maxmemory
      - 512mb
      - --maxmemory-policy
      - allkeys-lru
    restart: unless-stopped

volumes:
  postgres:
