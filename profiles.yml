# `local` is DuckDB. Every other target is on Databricks, and is set by the environment: see docs/databricks.md.
lakemill:
  target: >-
    {%- set name = env_var('LAKEMILL_TARGET', 'local') | lower -%}
    {{ name if name in ('local', 'dev', 'test', 'stage', 'prod') else 'other' }}
  outputs:
    local:
      type: duckdb
      path: "{{ env_var('LAKEMILL_DATABASE', (flags.PROFILES_DIR if flags is defined else '.') ~ '/warehouse/lakehouse.duckdb') }}"
      threads: 2
      keep_open: true
      settings:
        TimeZone: UTC
        # Of the machine or container. DuckDB's own 80% leaves too little for dbt, and for what it does not count.
        memory_limit: "{{ env_var('LAKEMILL_MEMORY_LIMIT', '') or '60%' }}"

    dev: &databricks
      type: databricks
      schema: default
      threads: 8
      session_properties:
        spark.sql.session.timeZone: UTC
        ansi_mode: "true"
      connection_parameters:
        enable_telemetry: false
      catalog: "{{ env_var('LAKEMILL_DEV_CATALOG') }}"
      host: "{{ (env_var('LAKEMILL_DEV_HOST', '') or env_var('DATABRICKS_HOST')).split('://')[-1].split('/')[0] }}"
      http_path: "{{ env_var('LAKEMILL_DEV_HTTP_PATH', '') or env_var('DATABRICKS_HTTP_PATH') }}"
      token: "{{ env_var('LAKEMILL_DEV_TOKEN', '') or env_var('DATABRICKS_TOKEN', '') }}"
      client_id: "{{ '' if env_var('LAKEMILL_DEV_TOKEN', '') or env_var('DATABRICKS_TOKEN', '') else env_var('LAKEMILL_DEV_CLIENT_ID', '') or env_var('DATABRICKS_CLIENT_ID', '') }}"
      client_secret: "{{ '' if env_var('LAKEMILL_DEV_TOKEN', '') or env_var('DATABRICKS_TOKEN', '') else env_var('LAKEMILL_DEV_CLIENT_SECRET', '') or env_var('DATABRICKS_CLIENT_SECRET', '') }}"
      auth_type: "{{ 'oauth' if not (env_var('LAKEMILL_DEV_TOKEN', '') or env_var('DATABRICKS_TOKEN', '')) and (env_var('LAKEMILL_DEV_CLIENT_SECRET', '') or env_var('DATABRICKS_CLIENT_SECRET', '')) else '' }}"

    test:
      <<: *databricks
      catalog: "{{ env_var('LAKEMILL_TEST_CATALOG') }}"
      host: "{{ (env_var('LAKEMILL_TEST_HOST', '') or env_var('DATABRICKS_HOST')).split('://')[-1].split('/')[0] }}"
      http_path: "{{ env_var('LAKEMILL_TEST_HTTP_PATH', '') or env_var('DATABRICKS_HTTP_PATH') }}"
      token: "{{ env_var('LAKEMILL_TEST_TOKEN', '') or env_var('DATABRICKS_TOKEN', '') }}"
      client_id: "{{ '' if env_var('LAKEMILL_TEST_TOKEN', '') or env_var('DATABRICKS_TOKEN', '') else env_var('LAKEMILL_TEST_CLIENT_ID', '') or env_var('DATABRICKS_CLIENT_ID', '') }}"
      client_secret: "{{ '' if env_var('LAKEMILL_TEST_TOKEN', '') or env_var('DATABRICKS_TOKEN', '') else env_var('LAKEMILL_TEST_CLIENT_SECRET', '') or env_var('DATABRICKS_CLIENT_SECRET', '') }}"
      auth_type: "{{ 'oauth' if not (env_var('LAKEMILL_TEST_TOKEN', '') or env_var('DATABRICKS_TOKEN', '')) and (env_var('LAKEMILL_TEST_CLIENT_SECRET', '') or env_var('DATABRICKS_CLIENT_SECRET', '')) else '' }}"

    stage:
      <<: *databricks
      catalog: "{{ env_var('LAKEMILL_STAGE_CATALOG') }}"
      host: "{{ (env_var('LAKEMILL_STAGE_HOST', '') or env_var('DATABRICKS_HOST')).split('://')[-1].split('/')[0] }}"
      http_path: "{{ env_var('LAKEMILL_STAGE_HTTP_PATH', '') or env_var('DATABRICKS_HTTP_PATH') }}"
      token: "{{ env_var('LAKEMILL_STAGE_TOKEN', '') or env_var('DATABRICKS_TOKEN', '') }}"
      client_id: "{{ '' if env_var('LAKEMILL_STAGE_TOKEN', '') or env_var('DATABRICKS_TOKEN', '') else env_var('LAKEMILL_STAGE_CLIENT_ID', '') or env_var('DATABRICKS_CLIENT_ID', '') }}"
      client_secret: "{{ '' if env_var('LAKEMILL_STAGE_TOKEN', '') or env_var('DATABRICKS_TOKEN', '') else env_var('LAKEMILL_STAGE_CLIENT_SECRET', '') or env_var('DATABRICKS_CLIENT_SECRET', '') }}"
      auth_type: "{{ 'oauth' if not (env_var('LAKEMILL_STAGE_TOKEN', '') or env_var('DATABRICKS_TOKEN', '')) and (env_var('LAKEMILL_STAGE_CLIENT_SECRET', '') or env_var('DATABRICKS_CLIENT_SECRET', '')) else '' }}"

    prod:
      <<: *databricks
      catalog: "{{ env_var('LAKEMILL_PROD_CATALOG') }}"
      host: "{{ (env_var('LAKEMILL_PROD_HOST', '') or env_var('DATABRICKS_HOST')).split('://')[-1].split('/')[0] }}"
      http_path: "{{ env_var('LAKEMILL_PROD_HTTP_PATH', '') or env_var('DATABRICKS_HTTP_PATH') }}"
      token: "{{ env_var('LAKEMILL_PROD_TOKEN', '') or env_var('DATABRICKS_TOKEN', '') }}"
      client_id: "{{ '' if env_var('LAKEMILL_PROD_TOKEN', '') or env_var('DATABRICKS_TOKEN', '') else env_var('LAKEMILL_PROD_CLIENT_ID', '') or env_var('DATABRICKS_CLIENT_ID', '') }}"
      client_secret: "{{ '' if env_var('LAKEMILL_PROD_TOKEN', '') or env_var('DATABRICKS_TOKEN', '') else env_var('LAKEMILL_PROD_CLIENT_SECRET', '') or env_var('DATABRICKS_CLIENT_SECRET', '') }}"
      auth_type: "{{ 'oauth' if not (env_var('LAKEMILL_PROD_TOKEN', '') or env_var('DATABRICKS_TOKEN', '')) and (env_var('LAKEMILL_PROD_CLIENT_SECRET', '') or env_var('DATABRICKS_CLIENT_SECRET', '')) else '' }}"

    # A target of any other name, which LAKEMILL_TARGET gives.
    other:
      <<: *databricks
      catalog: "{{ env_var('LAKEMILL_' ~ env_var('LAKEMILL_TARGET') | upper ~ '_CATALOG') }}"
      host: "{{ (env_var('LAKEMILL_' ~ env_var('LAKEMILL_TARGET') | upper ~ '_HOST', '') or env_var('DATABRICKS_HOST')).split('://')[-1].split('/')[0] }}"
      http_path: "{{ env_var('LAKEMILL_' ~ env_var('LAKEMILL_TARGET') | upper ~ '_HTTP_PATH', '') or env_var('DATABRICKS_HTTP_PATH') }}"
      token: "{{ env_var('LAKEMILL_' ~ env_var('LAKEMILL_TARGET') | upper ~ '_TOKEN', '') or env_var('DATABRICKS_TOKEN', '') }}"
      client_id: "{{ '' if env_var('LAKEMILL_' ~ env_var('LAKEMILL_TARGET') | upper ~ '_TOKEN', '') or env_var('DATABRICKS_TOKEN', '') else env_var('LAKEMILL_' ~ env_var('LAKEMILL_TARGET') | upper ~ '_CLIENT_ID', '') or env_var('DATABRICKS_CLIENT_ID', '') }}"
      client_secret: "{{ '' if env_var('LAKEMILL_' ~ env_var('LAKEMILL_TARGET') | upper ~ '_TOKEN', '') or env_var('DATABRICKS_TOKEN', '') else env_var('LAKEMILL_' ~ env_var('LAKEMILL_TARGET') | upper ~ '_CLIENT_SECRET', '') or env_var('DATABRICKS_CLIENT_SECRET', '') }}"
      auth_type: "{{ 'oauth' if not (env_var('LAKEMILL_' ~ env_var('LAKEMILL_TARGET') | upper ~ '_TOKEN', '') or env_var('DATABRICKS_TOKEN', '')) and (env_var('LAKEMILL_' ~ env_var('LAKEMILL_TARGET') | upper ~ '_CLIENT_SECRET', '') or env_var('DATABRICKS_CLIENT_SECRET', '')) else '' }}"
