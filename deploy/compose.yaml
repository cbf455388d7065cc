# One server and PostgreSQL, with sandboxes in this machine's Docker. docs/self-hosting.md has the variables.
name: ironhand

services:
  server:
    build: ..
    command:
      - serve
      - --host=0.0.0.0
      - --root=projects
      - --image=${SANDBOX_IMAGE:-python:3.13}
      - --set=docker.files=copy
    environment:
      IRONHAND_STORE_URL: postgres://ironhand@database/ironhand?sslmode=disable
      IRONHAND_STORE_PASSWORD: ${DATABASE_PASSWORD:?choose a password for the database}
      SESSION_API_KEY: ${SESSION_API_KEY:?choose the token that clients give}
      LLM_MODEL:
      LLM_API_KEY:
      LLM_BASE_URL:
    group_add:
      - ${DOCKER_GROUP:?give the number of the group that owns /var/run/docker.sock}
    ports:
      - 127.0.0.1:8000:8000
    volumes:
      - files:/var/lib/ironhand
      - /var/run/docker.sock:/var/run/docker.sock
    depends_on:
      database:
        condition: service_healthy
    init: true
    restart: unless-stopped
    stop_grace_period: 75s

  database:
    image: postgres:17
    environment:
      POSTGRES_USER: ironhand
      POSTGRES_PASSWORD: ${DATABASE_PASSWORD:?choose a password for the database}
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=ironhand]
      interval: 2s
      retries: 30
    volumes:
      - database:/var/lib/postgresql/data
    restart: unless-stopped

volumes:
  files:
  database:
