# Written by `lakemill sync`. dbt reads these seeds only for their checksums, and does not load them.
seeds:
  - name: production_tables
    config:
      tags: [lakemill_seeds]
      meta:
        compiled_from:
          production_tables: ["8d42a4274c78d7cff3a9450cb852487bc2339341fff91835187ad7d615f5d2c2", "db8f815b4686ff17e3660f1273c206da842267bd19d260cdc9f686b4ec63ee23"]
          production_columns: ["1db6b86b56e96cb294452802682407276ffe3b1a3c0ebf93595bc70bf6099678", "09759e2464a19f40d943fbae4e7cbf2c5ea0a73158cda7208090ccae3b2b3181"]
          production_rules: ["a78bf265633c7b6a7248d9cc16e893389d5a8c9027d9f48d3f198d8e5e2102a1", "6b03813b668c84fef91aea080a11ecca0e864fa72034d0dd57a944a93063379c"]
          production_marts: ["3658628ece138ae91f9917f6d48929421a8a26ff1753d9356a75aa369daf4a6c", "0fedc2684686dbb7f42b5574326373a4cb296b78d27ff2f2f42d3da5bb42b4dc"]
          connections: ["8d6c8df43a07e781b58eb2a16d22bc9ac247328e28dd453f6808e5aeaacdee79", "05ceaaf004052f38c93c06d3a3dccd68f2ec60eae50939999fcd99e28e8b40b3"]
          blueprints: ["69bb661e6e35b6ef14639a664c72531a5ab74f0581fa3a9929f5b0cb297ea95c", "541846d3e3abda3f1ae92708b1455b25d19ef1c3c428afb73d98c275e77623cd"]
  - {name: production_columns, config: {tags: [lakemill_seeds]}}
  - {name: production_rules, config: {tags: [lakemill_seeds]}}
  - {name: production_marts, config: {tags: [lakemill_seeds]}}
