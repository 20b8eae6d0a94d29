# Written by `lakemill sync`. dbt reads these seeds only for their checksums, and does not load them.
seeds:
  - {name: connections, config: {tags: [lakemill_seeds]}}
  - {name: blueprints, config: {tags: [lakemill_seeds]}}
