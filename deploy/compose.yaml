# Three peers and a MinIO, to try Paddock on one machine:
#
#   make image && docker compose -f deploy/compose.yaml up
#
# Clients connect to 127.0.0.1:2181,127.0.0.1:2182,127.0.0.1:2183.
name: paddock

x-settings: &settings
  ZOO_SERVERS: server.1=zk1:2888:3888;2181 server.2=zk2:2888:3888;2181 server.3=zk3:2888:3888;2181
  ZOO_4LW_COMMANDS_WHITELIST: "*"
  PADDOCK_QUORUM_LISTEN_ON_ALL_IPS: "true"
  PADDOCK_BUCKET_URL: s3://paddock/compose
  PADDOCK_BUCKET_ENDPOINT: http://minio:9000
  PADDOCK_BUCKET_REGION: us-east-1
  AWS_ACCESS_KEY_ID: &user paddock
  AWS_SECRET_ACCESS_KEY: &password paddock-secret
  AWS_EC2_METADATA_DISABLED: "true"

# A peer's volumes have no name, so "rm --stop --volumes zk1" loses its disk.
x-peer: &peer
  image: ${PADDOCK_IMAGE:-paddock}
  pull_policy: never
  restart: unless-stopped
  stop_grace_period: 30s
  depends_on: [minio] # So that it stops last, and the leader can ship the rest.

services:
  zk1:
    <<: *peer
    environment: {<<: *settings, ZOO_MY_ID: 1}
    ports: ["127.0.0.1:2181:2181", "127.0.0.1:8081:8080"]
  zk2:
    <<: *peer
    environment: {<<: *settings, ZOO_MY_ID: 2}
    ports: ["127.0.0.1:2182:2181", "127.0.0.1:8082:8080"]
  zk3:
    <<: *peer
    environment: {<<: *settings, ZOO_MY_ID: 3}
    ports: ["127.0.0.1:2183:2181", "127.0.0.1:8083:8080"]

  minio:
    image: ${MINIO_IMAGE:-minio/minio:RELEASE.2025-01-20T14-49-07Z}
    command: [server, /data]
    working_dir: /data/paddock # The engine makes this directory, which MinIO takes for a bucket.
    environment:
      MINIO_ROOT_USER: *user
      MINIO_ROOT_PASSWORD: *password
      MINIO_UPDATE: "off"
    restart: unless-stopped
    volumes: ["bucket:/data"]

volumes:
  bucket:
