x-moorage: &moorage
  build: .
  command: [serve, --demo, --allow-unprotected]  # Protected by being published on loopback.
  read_only: true
  cap_drop: [ALL]
  healthcheck:
    interval: 10s  # The test itself is the Dockerfile's.

x-replica: &replica
  <<: *moorage
  profiles: [replicas]
  environment:
    MOORAGE_STATE: postgresql://moorage@postgres:5432/moorage
    PGPASSWORD: ${POSTGRES_PASSWORD:-demo}
  depends_on:
    postgres: {condition: service_healthy}

services:
  moorage:
    <<: *moorage
    environment:
      MOORAGE_STATE: /data/moorage.db
    volumes: ["state:/data"]
    ports: ["127.0.0.1:8888:8888"]

  # docker compose up replica-1 replica-2
  replica-1:
    <<: *replica
    ports: ["127.0.0.1:8881:8888"]

  replica-2:
    <<: *replica
    ports: ["127.0.0.1:8882:8888"]

  postgres:  # It publishes no port, so only the containers here reach it.
    image: postgres:17
    profiles: [replicas]
    environment:
      POSTGRES_USER: moorage
      POSTGRES_DB: moorage
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:-demo}
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      # Over TCP, since the server that sets up a new database listens on its socket only.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=moorage]
      interval: 2s
      retries: 30

volumes:
  state:
  postgres:
