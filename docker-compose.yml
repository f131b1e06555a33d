# The team's MLflow server. Its secrets come from .env, beside this file: see docs/team.md.
name: lnrobust

services:
  database:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: mlflow
      POSTGRES_DB: mlflow
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
    volumes:
      - database:/var/lib/postgresql/data
    healthcheck:
      # Over TCP, which the server that runs during the first set-up does not answer.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=mlflow]
      interval: 5s
      retries: 12

  mlflow:
    build:
      # The same minor version as in pyproject.toml: a newer server would migrate the database for good.
      dockerfile_inline: |
        FROM python:3.12-slim
        RUN pip install --no-cache-dir "mlflow[auth]>=3.19,<3.20" psycopg2-binary \
            && useradd mlflow && install -d -o mlflow /data
        USER mlflow
    restart: unless-stopped
    depends_on:
      database: {condition: service_healthy}
    working_dir: /data
    command:
      - mlflow
      - server
      - --app-name=basic-auth
      - --backend-store-uri=postgresql+psycopg2:///mlflow
      - --serve-artifacts
      - --artifacts-destination=artifacts
    environment:
      # PostgreSQL's own variables keep the password out of every URI, and so out of the logs.
      PGHOST: database
      PGUSER: mlflow
      PGPASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
      MLFLOW_AUTH_CONFIG_PATH: /etc/login.ini
      MLFLOW_AUTH_ADMIN_PASSWORD: ${MLFLOW_ADMIN_PASSWORD:?set it in .env}
      MLFLOW_FLASK_SERVER_SECRET_KEY: ${MLFLOW_SECRET_KEY:?set it in .env}
      MLFLOW_HOST: 0.0.0.0  # inside the container; `ports` decides who can reach it
      MLFLOW_PORT: 5000
      MLFLOW_WORKERS: 2
      MLFLOW_SERVER_ALLOWED_HOSTS: localhost:*,127.0.0.1:*,${PUBLIC_HOST:-localhost},${PUBLIC_HOST:-localhost}:*
      MLFLOW_SERVER_CORS_ALLOWED_ORIGINS: ${PUBLIC_URL:-http://localhost:5000}
      MLFLOW_SERVER_ENABLE_JOB_EXECUTION: "false"
      MLFLOW_DISABLE_TELEMETRY: "true"
      MLFLOW_MODEL_CATALOG_URI: ""
    configs:
      - {source: login, target: /etc/login.ini}
    ports:
      - ${BIND_ADDRESS:-127.0.0.1}:${PORT:-5000}:5000
    volumes:
      - artifacts:/data
    healthcheck:
      test:
        - CMD
        - python
        - -c
        - import os, urllib.request; urllib.request.urlopen(f"http://127.0.0.1:{os.environ['MLFLOW_PORT']}/health")
      interval: 10s
      start_period: 60s

configs:
  login:
    content: |
      [mlflow]
      database_uri = postgresql+psycopg2:///mlflow
      admin_username = admin
      default_permission = EDIT
      auth_cache_ttl_seconds = 60

volumes:
  database:
  artifacts:
