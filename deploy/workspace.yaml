# For a webserver and a daemon that share one code server.
load_from:
  - grpc_server:
      host: {env: DAGSTER_CODE_HOST}
      port: {env: DAGSTER_CODE_PORT}
      location_name: dsp_pipeline
