# Written by `lakemill sync`. dbt reads these seeds only for their checksums, and does not load them.
seeds:
  - name: laboratory_tables
    config:
      tags: [lakemill_seeds]
      meta:
        compiled_from:
          laboratory_tables: ["b1413c031e4bce8c54bf5f3faa11839cf8fda99164f7bca51f98b7036b452360", "b2375b80a75e03c8abd105837e0cdcd5f6567194cf4ccad298998a18f7ef4517"]
          laboratory_columns: ["803dbddb286484c22711a9eedb48c7f706f8719f8213748bb7be62beb33c34c4", "c9f7e0e7e4cff89be911bc741b50702308d3e78e98d5648fb33516f049823fd3"]
          laboratory_rules: ["b9441724c60b1addfe6a612f09582cf33b60307f4c5f95a676a8d2eb00696ad0", "7ad9c123b80bac9ba61d060853dd46da1656d0ea2612d8d9197454950c7d4c32"]
          laboratory_marts: ["1f6b98444a152d511ff736cac32479eaf626e9b14bc642b025b5bd2b92f4a28c", "546162eb06d637f03cf83e0f35b16773ea39c353d506b7992bf34a469b797259"]
          connections: ["8d6c8df43a07e781b58eb2a16d22bc9ac247328e28dd453f6808e5aeaacdee79", "05ceaaf004052f38c93c06d3a3dccd68f2ec60eae50939999fcd99e28e8b40b3"]
          blueprints: ["69bb661e6e35b6ef14639a664c72531a5ab74f0581fa3a9929f5b0cb297ea95c", "541846d3e3abda3f1ae92708b1455b25d19ef1c3c428afb73d98c275e77623cd"]
  - {name: laboratory_columns, config: {tags: [lakemill_seeds]}}
  - {name: laboratory_rules, config: {tags: [lakemill_seeds]}}
  - {name: laboratory_marts, config: {tags: [lakemill_seeds]}}
