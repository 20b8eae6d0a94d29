# A hand-written Great Expectations suite. Its file is named after its table.
name: stock
expectations:
  - type: expect_column_values_to_be_unique
    kwargs: {column: lot_number}

  - type: expect_column_pair_values_a_to_be_greater_than_b
    description: no lot shipped more than was harvested
    kwargs: {column_A: net_kg, column_B: shipped_kg, or_equal: true}

  - type: unexpected_rows_expectation
    description: every variety is in stock
    severity: warning
    kwargs:
      unexpected_rows_query: select variety_code from {batch} group by variety_code having sum(left_kg) <= 0
