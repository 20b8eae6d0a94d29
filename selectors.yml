selectors:
  - name: all_but_lakemill_seeds
    description: What dbt takes when nothing is selected. lakemill's seeds are compiled, and need no loading.
    default: true
    definition:
      union:
        - {method: fqn, value: "*"}
        - {method: source, value: "*"}
        - exclude: [{method: tag, value: lakemill_seeds}]
