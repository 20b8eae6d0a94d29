# Written by `lakemill sync`. dbt reads these seeds only for their checksums, and does not load them.
seeds:
  - name: shipping_tables
    config:
      tags: [lakemill_seeds]
      meta:
        compiled_from:
          shipping_tables: ["e5011295a67106f355c2ba0da17c5385223df97db3e6d8cc3fd6ab27a42a1296", "4384de209028236fd53eb4322fc564f1b5a522e1447e939d2be138d0cb32672a"]
          shipping_columns: ["725650e765f72bf3d5d36804db3089fa2da12e31a172f98840f619f508a57222", "a9d171fa0750ab936755d6a879d8ae9644d8788762d60443c66d199373a7c049"]
          shipping_rules: ["bd4fd145a1162ae8ccc7f873db24a1bcd4a138b1eba014b967dcdfd51975de1f", "dc6331bbf370c33d0f503c3dc1c8b960ee1bbab3c54928490462afdede685166"]
          shipping_marts: ["67e4cc453dcacc1e64363b0dfe2bad32e8a1bb2d001c3bd2a8d9b8ea5acc8cf6", "899bdd182f8b1d91be0aecbd04239ae72aa706cd2cae4867505d63c40ee739b4"]
          connections: ["8d6c8df43a07e781b58eb2a16d22bc9ac247328e28dd453f6808e5aeaacdee79", "05ceaaf004052f38c93c06d3a3dccd68f2ec60eae50939999fcd99e28e8b40b3"]
          blueprints: ["69bb661e6e35b6ef14639a664c72531a5ab74f0581fa3a9929f5b0cb297ea95c", "541846d3e3abda3f1ae92708b1455b25d19ef1c3c428afb73d98c275e77623cd"]
  - {name: shipping_columns, config: {tags: [lakemill_seeds]}}
  - {name: shipping_rules, config: {tags: [lakemill_seeds]}}
  - {name: shipping_marts, config: {tags: [lakemill_seeds]}}
