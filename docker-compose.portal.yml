# Feeds a portal that rer-dsp-core has installed on this machine. It runs only Dagster, and uses the
# portal's databases, storage, GeoServers and settings. docs/takeover.md explains it.
name: dsp-pipeline-portal

x-healthy: &healthy {condition: service_healthy}
x-patience: &patience {interval: 15s, timeout: 15s, retries: 8, start_period: 60s}

x-dagster-environment: &dagster-environment
  DAGSTER_HOME: /opt/dagster/local
  DAGSTER_CODE_HOST: private-code
  DAGSTER_CODE_PORT: "4000"
  DAGSTER_DB_HOST: dagster-postgres
  DAGSTER_DB_PORT: "5432"
  DAGSTER_DB_NAME: dagster
  DAGSTER_DB_USER: dagster
  DAGSTER_DB_PASSWORD: ${DAGSTER_DB_PASSWORD:?set it in .env}

x-dagster: &dagster
  build: .
  restart: unless-stopped
  logging: {driver: local}
  init: true
  environment: *dagster-environment
  volumes: ["dagster-files:/var/lib/dagster"]

services:
  dagster-postgres:
    image: postgres:17.6-bookworm
    restart: unless-stopped
    logging: {driver: local}
    environment:
      POSTGRES_DB: dagster
      POSTGRES_USER: dagster
      POSTGRES_PASSWORD: ${DAGSTER_DB_PASSWORD}
    healthcheck:
      <<: *patience
      # Over TCP, which stays closed while the image sets the database up.
      test: [CMD-SHELL, "pg_isready -h 127.0.0.1 -U $$POSTGRES_USER -d $$POSTGRES_DB"]
    volumes: ["dagster-postgres:/var/lib/postgresql/data"]

  # Sensors and runs execute here, so no other service needs the portal's network or passwords.
  code:
    <<: *dagster
    # This port has no login. It listens only at an address that the portal's network lacks.
    command: dagster code-server start -h private-code -p 4000 -m dsp_pipeline.definitions
    networks:
      default: {aliases: [private-code]}
      dsp_network: {}
    # The portal's settings may name a source on this machine in this way.
    extra_hosts: ["host.docker.internal:host-gateway"]
    # The later file wins.
    env_file:
      - ${DSP_PORTAL_DIR:?set it in .env}/.env
      - {path: .env, required: false}
    environment:
      <<: *dagster-environment
      DSP_CONFIG: >-
        /config/Job-Data-Migration/application/application.yaml,
        optional:/config/Job-Geo-File-Generation/application/application.yaml,
        /opt/deploy/portal.yaml
      DSP_DOWNLOAD_THEMES_FILE: /config/downloads/downloadThemesConfig.json
    volumes:
      - ${DSP_PORTAL_DIR}/config:/config:ro
      - dagster-files:/var/lib/dagster
      - exports:/data/model_output/export
      - markers:/dsp-batch-markers
    healthcheck:
      <<: *patience
      test: [CMD, dagster, api, grpc-health-check, -h, private-code, -p, "4000"]
    depends_on: {dagster-postgres: *healthy}

  webserver:
    <<: *dagster
    command: dagster-webserver -h 0.0.0.0 -p 3000 -w /opt/deploy/workspace.yaml
    healthcheck:
      <<: *patience
      test:
        - CMD
        - python
        - -c
        - import urllib.request as r; r.urlopen('http://127.0.0.1:3000/server_info')
    ports: ["127.0.0.1:${DSP_UI_PORT:-3000}:3000"]
    depends_on: {code: *healthy}

  daemon:
    <<: *dagster
    command: dagster-daemon run -w /opt/deploy/workspace.yaml
    healthcheck:
      <<: *patience
      interval: 60s
      test: [CMD, dagster-daemon, liveness-check]
    # The webserver has made Dagster's tables by then.
    depends_on: {webserver: *healthy}

networks:
  dsp_network: {external: true}

volumes:
  dagster-postgres:
  dagster-files:
  exports:
  markers:
