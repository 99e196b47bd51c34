# Belfry on one host. It needs three passwords in .env, beside this file:
#   (umask 077; for name in MYSQL_ROOT MYSQL RABBITMQ; do echo "${name}_PASSWORD=$(openssl rand -hex 16)"; done > .env)
name: belfry

x-amqp: &amqp amqp://belfry:${RABBITMQ_PASSWORD:?set it in .env, to letters and digits}@rabbitmq:5672/belfry

x-confined: &confined
  restart: unless-stopped
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-node: &node
  <<: *confined
  build: {context: ../.., dockerfile: deploy/Dockerfile, target: node}
  environment:
    BELFRY_DB: mysql://belfry:${MYSQL_PASSWORD:?set it in .env, to letters and digits}@mysql:3306/belfry
    BELFRY_AMQP: *amqp
  # A node waits for RabbitMQ by itself, but exits if MySQL is not there at the start.
  depends_on:
    mysql: {condition: service_healthy}
    rabbitmq: {condition: service_started}
  stop_grace_period: 15s

services:
  mysql:
    image: mysql:9
    restart: unless-stopped
    environment:
      MYSQL_ROOT_PASSWORD: ${MYSQL_ROOT_PASSWORD:?set it in .env, to letters and digits}
      MYSQL_DATABASE: belfry
      MYSQL_USER: belfry
      MYSQL_PASSWORD: ${MYSQL_PASSWORD:?set it in .env, to letters and digits}
    volumes: ["mysql:/var/lib/mysql"]
    # Over TCP, which stays closed while the image sets up a new database.
    healthcheck:
      test: [CMD, mysqladmin, ping, --host=127.0.0.1, --silent]
      interval: 5s
      start_period: 2m
    stop_grace_period: 1m

  rabbitmq:
    image: rabbitmq:4.2-management
    restart: unless-stopped
    hostname: rabbitmq # RabbitMQ files its data under this name.
    environment:
      RABBITMQ_DEFAULT_VHOST: belfry
      RABBITMQ_DEFAULT_USER: belfry
      RABBITMQ_DEFAULT_PASS: ${RABBITMQ_PASSWORD:?set it in .env, to letters and digits}
    ports: ["127.0.0.1:5672:5672", "127.0.0.1:15672:15672"]
    volumes: ["rabbitmq:/var/lib/rabbitmq"]
    stop_grace_period: 1m

  node1:
    <<: *node
    ports: ["127.0.0.1:8470:8470"]

  node2:
    <<: *node
    ports: ["127.0.0.1:8471:8470"]

  # Prints the payload of each run of the job "hello".
  worker:
    <<: *confined
    build: {context: ../.., dockerfile: deploy/Dockerfile, target: worker}
    command: [--job, hello, --grace, 20s, --, cat]
    environment:
      BELFRY_AMQP: *amqp
    init: true
    tmpfs: [/tmp]
    depends_on: [rabbitmq]
    stop_grace_period: 35s # A worker needs up to 10 seconds after its --grace.

volumes:
  mysql:
  rabbitmq:
