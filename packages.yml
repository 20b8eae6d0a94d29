packages:
  - local: macros/lakemill
