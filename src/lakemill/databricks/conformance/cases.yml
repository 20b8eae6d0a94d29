# What each rule and conversion must give, on every engine. Every cell is text, and ~ is null.
#
# type, to, format, timezone    the input's type (text if absent), and the conversion
# exact                         the type was guessed
# rule, argument, value         or the rule; rows were loaded at 2026-03-15 23:30 UTC
# gives, keeps, nulls           input and result; inputs that stay as they are; inputs that give null
# passes, fails                 for a check

# Text to numbers
- to: integer
  gives: {"8": 8, "8.0": 8, "8.": 8, "+8": 8, "007": 7, " 8 ": 8, "\_8\t": 8, "8\n": 8, "-0": 0, "-12.000": -12}
  keeps: [9223372036854775807, -9223372036854775808, ~]
  nulls: [6.5, -6.5, 8.6, "8.0000000000000000000001", "", " ", 1e3, 1.23457E+15, 1_000, 0x1f, 0b1, "1,000", 1 000, 8L,
          9223372036854775808, "٣", "１２", "--8", "+", ".", "true"]
- to: decimal(10,2)
  gives: {"1.005": 1.01, "-1.005": -1.01, "2.675": 2.68, "1.004999": 1.00, ".5": 0.5, "5.": 5, "+5": 5, 1e3: 1000,
          1.5E-1: 0.15, "5e-3": 0.01, 1e-40: 0, "\_1.5 ": 1.5, "-0.001": 0, "000000000000001.5": 1.5,
          "0.12500000000000000000000000000000000000000001": 0.13}
  keeps: [99999999.99, ~]
  nulls: [99999999.995, 100000000, 1e8, 1e999, "1,5", 1_0.5, "", ".", "-", 1e, e3, 1e1.5, 1.5d, 1.5BD, NaN, inf, 0x10, "٣", "1.2.3", "+-1"]
- {to: "decimal(38,0)", keeps: ["99999999999999999999999999999999999999"], nulls: ["100000000000000000000000000000000000000"]}
- to: double
  gives: {1e3: 1000, " .5": 0.5, "\_-1.5E-7": -1.5e-7, 1e-999: 0}
  keeps: [0.1, 1.7976931348623157e308, 5e-324, ~]
  nulls: [1e400, NaN, inf, Infinity, "-inf", 1d, 1f, 0x1p3, 1_0, "1,5", "", "+-1"]
- to: decimal(12,2)
  format: 1.234,5
  gives: {"1.234,5": 1234.5, "1234,567": 1234.57, "-1.234.567": -1234567, ",5": 0.5, " 12 ": 12, "1.234": 1234}
  nulls: ["1.5", "1,234.5", "12.34", "0.123", "1..234", ",", "", ~]
- {to: double, format: "1,234.5", gives: {"1,234.5": 1234.5, "12,34,567": 1234567}, nulls: ["1,5", "1.234,5"]}
- {to: integer, format: "1 234,5", gives: {"1 234": 1234, "1\_234,0": 1234, "1\u202f234": 1234}, nulls: ["1 234,5", "12 34"]}
- {to: "decimal(9,2)", format: "1'234.5", gives: {"1'234.5": 1234.5, "1’234": 1234}}
- {to: "decimal(9,2)", format: "0,5", gives: {"1,234": 1.23}, nulls: ["1.5", "1.234,5"]}

# Numbers to numbers
- {type: double, to: integer, gives: {"8.0": 8, 1e18: 1000000000000000000}, nulls: [6.5, -6.5, 1e19, 9223372036854775808, NaN, Infinity]}
- {type: "decimal(30,2)", to: integer, gives: {"8.00": 8}, nulls: [6.5, 9223372036854775808]}
- {type: double, to: "decimal(10,2)", gives: {1.005: 1.01, -2.675: -2.68, 0.125: 0.13, 1e-30: 0, 1.2e7: 12000000}, nulls: [1e8, 1e300, NaN, Infinity]}
- {type: "decimal(6,3)", to: "decimal(4,2)", gives: {1.005: 1.01, -1.005: -1.01}, nulls: [99.995, 100]}
- {type: integer, to: "decimal(4,2)", keeps: [99], nulls: [100]}
- {type: "decimal(38,20)", to: double, keeps: [0.1, 123456.789, 0.3]}
- {type: integer, to: double, gives: {9007199254740993: 9007199254740992}}

# Booleans
- to: boolean
  gives: {"TRUE": "true", " y ": "true", "on": "true", "1": "true", "t": "true", "No": "false", "off": "false", "0": "false"}
  nulls: ["2", "tr", "ja", "", "1.0", ~]
- {to: boolean, format: ja|nein, gives: {Ja: "true", "NEIN ": "false"}, nulls: ["yes"]}
- {type: integer, to: boolean, gives: {1: "true", 0: "false"}, nulls: [2, -1]}
- {type: boolean, to: "decimal(3,1)", gives: {"true": 1, "false": 0}}

# Dates and times
- to: date
  gives: {" 2026-04-03\_": 2026-04-03, "2026-04-03 00:00:00": 2026-04-03, "2026-04-03T00:00:00.000Z": 2026-04-03}
  keeps: [2024-02-29, 0001-01-01, 1582-10-10, 9999-12-31, ~]
  nulls: [2026-02-29, 2026-13-01, 0000-01-01, 2026-4-3, "2026- 4- 3", 2026/04/03, 3/4/2026, "20260403", "2026", 2026-04, "2026-04-03 junk",
          "2026-04-03 10:00", infinity, epoch, today, "", 12026-01-01]
- to: timestamp
  gives: {2026-04-03: "2026-04-03 00:00:00", "2026-04-03T10:05": "2026-04-03 10:05:00", "2026-04-03 10:05:06.123456789": "2026-04-03 10:05:06.123456",
          "2026-04-03T12:00:00+02:00": "2026-04-03 10:00:00", "\t2026-04-03 10:05:06 ": "2026-04-03 10:05:06"}
  keeps: ["2026-03-08 02:30:00", "2026-11-01 01:30:00", "1500-01-01 00:00:00.5", "9999-12-31 23:59:59.999999"]
  nulls: ["2026-04-03 24:00:00", "2026-04-03 23:59:60", "2026-04-03 10", "10:00:00", "2026-02-30 10:00:00", now, "2026-04-03 10:00:00 CET",
          "2026-04-03 10:00:0Z", "2026-04-03 10:00:00.", "2026-04-03 1:00:000"]
- to: timestamptz
  gives: {"2026-04-03 12:00": "2026-04-03 12:00Z", "2026-04-03T12:00+02:00": "2026-04-03 10:00Z", "2026-04-03 12:00:00.5 -0530": "2026-04-03 17:30:00.5Z",
          "2026-04-03 12:00:00+02": "2026-04-03 10:00Z", "2026-04-03 12:00:00 UTC": "2026-04-03 12:00Z", "2026-04-03T12:00Z": "2026-04-03 12:00Z",
          "2026-04-03 12:00 UTC": "2026-04-03 12:00Z", "2026-03-08 02:30:00": "2026-03-08 02:30Z", "1500-01-01 00:00:00Z": "1500-01-01 00:00Z"}
  nulls: ["2026-04-03 12:00:00+25:00", "2026-04-03Z", ~]
- to: timestamptz
  timezone: Europe/Berlin
  gives: {"2026-07-01 12:00": "2026-07-01 10:00Z", 2026-01-01: "2025-12-31 23:00Z", "2026-07-01 12:00Z": "2026-07-01 12:00Z",
          "2026-10-25 02:30": "2026-10-25 01:30Z", "2026-10-25 01:30": "2026-10-24 23:30Z", "2026-03-29 02:30": "2026-03-29 01:30Z", "2026-03-28 12:00": "2026-03-28 11:00Z"}
- {to: timestamp, timezone: Asia/Tokyo, gives: {"2026-04-03 12:00Z": "2026-04-03 21:00", "2026-04-03 12:00": "2026-04-03 12:00"}}
- to: date
  format: d/M/yyyy|yyyy-MM-dd
  gives: {3/4/2026: 2026-04-03, 03/04/2026: 2026-04-03, "\_3/4/2026 ": 2026-04-03, 2026-04-03: 2026-04-03, 1/1/0001: 0001-01-01}
  nulls: [31/02/2026, 4/13/2026, 3/4/26, 0/4/2026, "3/4/2026 10:00", "3/ 4/2026", 3-4-2026, infinity, "", ~]
- {to: date, format: dd/MM/yy, gives: {15/06/85: 1985-06-15, 15/06/68: 2068-06-15, 15/06/69: 1969-06-15, 29/02/00: 2000-02-29}, nulls: [15/06/1985]}
- {type: integer, to: date, format: yyyyMMdd, gives: {20260403: 2026-04-03, 20261231: 2026-12-31}, nulls: [2026043, 202643, 20260231, 0]}
- {to: date, format: "d-MMM-yy", gives: {3-APR-26: 2026-04-03, 3-sept-85: 1985-09-03, 1-December-00: 2000-12-01}, nulls: [3-Mai-26, 31-Apr-26]}
- {to: date, format: "EEEE, MMMM d, yyyy", gives: {"Friday, April 3, 2026": 2026-04-03}}
- {to: date, format: "MM.yyyy", gives: {"04.2026": 2026-04-01}, nulls: ["04x2026"]}
- {to: date, format: "d.M.yyyy HH:mm", gives: {"3.4.2026 10:05": 2026-04-03}}
- {to: date, format: "yyyy年M月d日", gives: {2026年4月3日: 2026-04-03}}
- to: timestamp
  format: M/d/yyyy h:mm:ss a
  gives: {"4/3/2026 12:05:06 AM": "2026-04-03 00:05:06", "4/3/2026 12:05:06 pm": "2026-04-03 12:05:06", "4/3/2026 1:05:06 PM": "2026-04-03 13:05:06",
    "4/3/2026 1:05:06PM": "2026-04-03 13:05:06", "4/3/2026 1:05:06\u202fPM": "2026-04-03 13:05:06"}
  nulls: ["4/3/2026 13:05:06 PM", "4/3/2026 1:05:06"]
- {to: timestamp, gives: {"2026-04-03 9:05": "2026-04-03 09:05:00", "2026-04-03 9:05+02:00": "2026-04-03 07:05:00"}, nulls: ["2026-04-03T9:05"]}
- {to: timestamp, format: yyyyMMddHHmmss, gives: {"20260308023000": "2026-03-08 02:30:00"}, nulls: ["20260308243000", "2026030802300"]}
- {to: timestamptz, format: "dd.MM.yyyy'T'HH:mm:ss,SSSXXX", gives: {"03.04.2026T12:00:00,25+02:00": "2026-04-03 10:00:00.25Z"}}
- {to: timestamptz, format: "d/M/yyyy H:mm", timezone: America/Denver, gives: {"3/4/2026 9:00": "2026-04-03 15:00Z"}}
- {type: timestamp, to: date, gives: {"2026-04-03 00:00:00": 2026-04-03}, nulls: ["2026-04-03 00:00:01"]}
- {type: date, to: timestamptz, timezone: Asia/Kolkata, gives: {2026-04-03: "2026-04-02 18:30Z"}}
- {type: timestamptz, to: date, timezone: Asia/Tokyo, gives: {"2026-04-02 15:00:00Z": 2026-04-03}, nulls: ["2026-04-03 00:00:00Z"]}
- {type: timestamptz, to: timestamp, gives: {"2026-11-01 08:30:00Z": "2026-11-01 08:30", "2026-11-01 07:30:00.000001Z": "2026-11-01 07:30:00.000001"}}
- {type: date, to: integer, nulls: [2026-04-03]}

# Values as text
- type: double
  to: text
  gives: {"8.0": "8", 1e7: "10000000", 12345678.5: "12345678.5", 1e15: "1000000000000000", 1e16: 1e+16, 1.5e300: 1.5e+300, 0.0001: "0.0001",
          0.00001: 1e-05, -1.5e-10: -1.5e-10, "-0.0": "0", NaN: nan, Infinity: inf, -Infinity: -inf}
  keeps: ["0.1", "0.30000000000000004", "-2.5", ~]
- {type: "decimal(2,2)", to: text, gives: {0.5: "0.50", -0.5: "-0.50", 0: "0.00"}}
- {type: "decimal(20,10)", to: text, gives: {0.00000001: "0.0000000100"}}
- {type: timestamp, to: text, keeps: ["2026-04-03 10:00:00", "2026-04-03 10:00:00.12", "0001-01-01 00:00:00"]}
- {type: timestamptz, to: text, gives: {"2026-04-03 12:00:00.5+02:00": "2026-04-03 10:00:00.5+00:00", ~: ~}}
- {type: boolean, to: text, keeps: ["true", "false"]}
- {type: binary, to: text, keeps: ["00ff", ""]}
- {to: binary, keeps: ["00ff"], nulls: ["0", "zz"]}
- {to: json, keeps: ['{"a": [1, null]}', '"x"', "1"], nulls: ["{", "x", ""]}

# Types that were guessed
- {to: integer, exact: yes, gives: {"8.0": 8, "-0": 0, " 12 ": 12}, keeps: ["0", "-5", "100"], nulls: ["007", "-01", "+4912345", 6.5]}
- {to: integer, exact: yes, format: "1,234.5", gives: {"1,234": 1234}, nulls: ["0123"]}
- to: decimal(10,2)
  exact: yes
  gives: {"+5.00": 5, "1.500": 1.5, 1e3: 1000, ".05": 0.05}
  keeps: ["0.05", "-0.5", "100.01", ~]
  nulls: ["0.004", "1.005", "007.5", 1e-3, x]
- {to: "decimal(10,2)", exact: yes, format: "1.234,5", gives: {"1.234,50": 1234.5}, nulls: ["1,005"]}
- {to: double, exact: yes, keeps: ["0.1", "0.30000000000000004", 1e300, "1200000000000000000000"], nulls: ["9007199254740993", "0.12345678901234567891", "01.5"]}
- {type: double, to: "decimal(10,2)", exact: yes, keeps: [0.1, 1.25, 3220], nulls: [0.004, 1e-9, 1.005]}
- {type: "decimal(10,4)", to: "decimal(10,2)", exact: yes, keeps: [1.25], nulls: [1.2501]}
- {to: date, exact: yes, format: "d.M.yyyy HH:mm", gives: {"3.4.2026 00:00": 2026-04-03}, nulls: ["3.4.2026 10:05"]}
- {to: timestamp, exact: yes, keeps: ["2026-04-03 10:00:00.123456"], nulls: ["2026-04-03 10:00:00+02:00", "2026-04-03T10:00Z", "2026-04-03 10:00:00.1234567"]}
- {to: timestamptz, exact: yes, gives: {"2026-04-03 12:00:00.1234560+02:00": "2026-04-03 10:00:00.123456Z"}}
- {rule: currency, to: "decimal(18,2)", exact: yes, gives: {"$1.50": 1.5, "$1.500": 1.5}, nulls: ["$0.004"]}

# Text cleansing
- {rule: trim, gives: {"K1 ": K1, "K1\_": K1, "K1\t": K1, "\ufeff\u3000K 1\r\n\u200b": K 1, " \v\f\N": "", " é": é}, keeps: [K1, "", é, ~]}
- {rule: collapse_spaces, gives: {" a \t\_b\n\nc ": a b c, " ": ""}, keeps: [~]}
- {rule: blank_to_null, nulls: ["", " ", "\_\t", ~], keeps: [" a", é]}
- {rule: upper, gives: {title i: TITLE I, straße: STRASSE, éñı i: ÉÑI I, ﬁn: FIN, οδος: ΟΔΟΣ}, keeps: [数量, ~]}
- {rule: lower, gives: {TITLE I: title i, İSTANBUL: istanbul, ÉÑ I: éñ i, ΟΔΟΣ ΣΑΣ: οδος σας}, keeps: [~]}
- {rule: title_case, gives: {"jean-luc o'NEIL": "Jean-Luc O'neil", "  élan\t(north) 3RD": "  Élan\t(North) 3rd", iris: Iris}, keeps: ["", ~]}
- {rule: strip_accents, gives: {Köln: Koln, Łódź: Lodz, Straße: Strasse, Ærø: AEro, Việt: Viet, "Cafe\u0301": Cafe, Șt: St}, keeps: [йод, 한국, "😀", ~]}
- {rule: digits_only, gives: {12-34-56: "123456", "a٣1": "1", none: ""}}
- {rule: null_if, argument: 'null|n/a|" "', nulls: ["null", n/a, " ", ~], keeps: [NA, "NULL", ""]}
- {rule: replace, argument: " ", gives: {A B C: ABC}}
- {rule: replace, argument: "'\\", value: "${x} {{ y }} {% z ? :name %s %(a)s\n\"`--;", gives: {"a'\\": "a${x} {{ y }} {% z ? :name %s %(a)s\n\"`--;"}}
- {rule: map, argument: maize|mais, value: corn, gives: {mais: corn}, keeps: [Maize, sweet maize, ~]}
- {rule: pad_left, argument: 5, gives: {"42": "00042", é😀: 000é😀}, keeps: ["123456", "", " ", ~]}
- {rule: pad_right, argument: 4, value: ab, gives: {x: xaba}}
- {rule: substring, argument: 2, value: 2, gives: {abcd: bc, 😀é😀x: é😀, a: ""}}
- {rule: split, argument: ".", value: 2, gives: {a.b.c: b, a.: ""}, nulls: [a, ~]}
- {rule: split, argument: "||", value: -2, gives: {"a||b||c": b}, nulls: [a|b]}
- {rule: json_path, argument: "a.b[1]", gives: {'{"a": {"b": [0, "x\"é"]}}': 'x"é', '{"a": {"b": [0, 2.5]}}': "2.5", '{"a":{"b":[0,true]}}': "true",
    '{"a":{"b":[0,{"c": [1, "d"]}]}}': '{"c":[1,"d"]}', '{"a":{"b":[0,12345678901234567890]}}': "12345678901234567890", '{"a":{"b":[0,"null"]}}': "null",
    '{"a":{"b":[0,12345678.5]}}': "12345678.5", '{"a":{"b":[0,10000000.0]}}': "10000000.0", '{"a":{"b":[0,"1.0E7"]}}': "1.0E7", '{"a":{"b":[0,0.0005]}}': "0.0005",
    '{"a":{"b":[0,1e21]}}': 1e21, '{"a":{"b":[0,1.5e-7]}}': 1.5e-7, '{"a":{"b":[0,1e-6]}}': "0.000001", '{"a":{"b":[0,"it''s"]}}': "it's"},
   nulls: ['{"a": {"b": [0]}}', '{"a": {"b": [0, null]}}', '{"A": {"b": [0, 1]}}', '{"a": {"b": [0, 1]', "{'a': {'b': [0, 1]}}", "", x, ~]}
- {rule: json_path, argument: '"a.b".Unit Price', gives: {'{"a.b": {"Unit Price": 3}}': "3"}}
- {rule: json_path, argument: a, gives: {'{"a": 1, "b": 2}': "1"}, nulls: ['{"a": null}', '[{"a": 1}]']}
- rule: currency
  gives: {"$1,234.50": 1234.5, (12.00): -12, ($12): -12, "12.50- EUR": -12.5, -€3: -3, "US$ -3": -3, "R$ 5": 5, "12\_kr": 12, "7": 7, "−7 zł": -7,
    " $ -   ": 0, "-   €": 0}
  nulls: ["12,5", "$", "-", "1.234,50 €", "--3", (3, 12 CR, 1.2M, "$0.00001", free, 1-2, ~]
- {rule: currency, argument: "1.234,5", to: "decimal(10,2)", gives: {"1.234,505 €": 1234.51}, nulls: ["1.5"]}
- {rule: percent, argument: fraction, gives: {12.5%: 0.125, "-5 %": -0.05, "0.4": 0.4, "1,000%": 10}, nulls: ["%", 5%%, "12,5%", ~]}
- {rule: percent, argument: points, value: "0,5", gives: {"12,5 %": 12.5, "12": 12}, nulls: [12.5%]}

# Patterns
- {rule: regex_replace, argument: '\D', gives: {12-34-56: "123456", "٣1": "1"}}
- {rule: regex_replace, argument: '(\d+)-(?P<second_part>\d+)', value: '\20$1 $5 \\', gives: {1-2: '201 $5 \'}}
- {rule: regex_replace, argument: '.*', value: x, gives: {abc: x, "": x, "a\nb": "x\nx", "a\rb": x}}
- {rule: regex_replace, argument: 'b*', value: "-", gives: {abc: -a-c-}}
- {rule: regex_replace, argument: 'a$', value: "-", gives: {a: "-"}, keeps: ["a\n"]}
- {rule: regex_replace, argument: '(?m)^a$', value: "-", gives: {"a\na": "-\n-"}, keeps: ["a\ra"]}
- {rule: regex_replace, argument: '\bcaf\b', value: "-", gives: {café: -é}, keeps: [cafe]}
- {rule: regex_replace, argument: '(a)|(b)', value: '[\2]', gives: {ab: "[][b]"}}
- {rule: regex_extract, argument: 'B-(\d+)', gives: {x B-12 B-3: "12"}, nulls: [b-1, ~]}
- {rule: regex_extract, argument: '\d+?', gives: {a123: "1"}}
- {rule: matches, argument: 'L\d{2}|X', passes: [L12, X, ~], fails: [L123, "L12\n", aX, L١٢, ""]}
- {rule: matches, argument: '(?i)é.\s\S', passes: ["É😀\va", "é\r a"], fails: ["é\n a", "éa\_a", "éa \v"]}
- {rule: matches, argument: '[[:alpha:]&[]+[]x]{', passes: ["a&[]{"], fails: ["é]{"]}
- {rule: matches, argument: '\p{Greek}\p{Lu}\pL\u00e9\x41[^\w]', passes: [αÉ数éAé], fails: [aÉ数éAé]}
- {rule: matches, argument: "it's \\$\\{x}", passes: ["it's ${x}"]}
- {rule: matches, argument: '\d{5}', type: double, passes: [12345], fails: [1234.5]}
- {rule: not_matches, argument: 'test.*', passes: [a test, ~], fails: [tester]}

# Typed cleansing
- {rule: default, argument: "it's", gives: {~: "it's"}, keeps: [""]}
- {rule: default, type: "decimal(5,2)", argument: "2,5", gives: {~: 2.5}, keeps: [1]}
- {rule: default, type: integer, argument: -9223372036854775808, gives: {~: -9223372036854775808}}
- {rule: default, type: double, argument: 1e-3, gives: {~: 0.001}}
- {rule: default, type: boolean, argument: "No", gives: {~: "false"}}
- {rule: default, type: date, argument: 2024-02-29, gives: {~: 2024-02-29}}
- {rule: default, type: timestamptz, argument: 2026-07-01, timezone: Europe/Berlin, gives: {~: "2026-06-30 22:00Z"}}
- {rule: default, type: timestamp, argument: "2026-07-01T12:00+02:00", gives: {~: "2026-07-01 10:00"}}
- {rule: round, type: double, argument: 2, gives: {2.675: 2.68, 1.005: 1.01, -0.125: -0.13, 1.2345: 1.23, -0.001: 0, 12345678901.005: 12345678901.01}, keeps: [1e300, NaN, Infinity, ~]}
- {rule: round, type: double, gives: {0.5: 1, 2.5: 3, -2.5: -3, 0.49999999999999994: 0}}
- {rule: round, type: "decimal(3,2)", argument: 1, gives: {1.25: 1.3, -1.25: -1.3}, nulls: [9.99]}
- {rule: round, type: integer, argument: -1, gives: {15: 20, -25: -30}, nulls: [9223372036854775807]}
- {rule: scale, type: integer, argument: 0.001, gives: {1234: 1.234, 9223372036854775807: 9223372036854775.807}}
- {rule: scale, type: integer, argument: 1000, gives: {-2: -2000}, nulls: [9223372036854775807]}
- {rule: scale, type: "decimal(18,2)", argument: 0.45359237, gives: {2.5: 1.133980925, 9999999999999999.99: 4535923699999999.9954640763}}
- {rule: scale, type: "decimal(38,10)", argument: -2.5, gives: {0.0000000001: -0.00000000025}, nulls: [1e27]}
- {rule: scale, type: double, argument: 0.001, gives: {9: 0.009}}
- {rule: scale, type: double, argument: 1000, gives: {1.5: 1500}, nulls: [1e308]}
- {rule: clamp, type: "decimal(5,1)", argument: 0..100, gives: {-1: 0, 100.1: 100}, keeps: [5.5, ~]}
- {rule: clamp, type: date, argument: ..2026-01-01, gives: {9999-12-31: 2026-01-01}, keeps: [1900-01-01]}
- {rule: from_timezone, type: timestamp, argument: America/Chicago, gives: {"2026-07-01 12:00:00": "2026-07-01 17:00Z", "2026-11-01 01:30:00": "2026-11-01 07:30Z", ~: ~}}
- {rule: to_timezone, type: timestamptz, argument: Asia/Kathmandu, gives: {"2026-07-01 12:00:00Z": "2026-07-01 17:45"}}
- {rule: to_timezone, type: timestamp, timezone: Asia/Tokyo, argument: Europe/Berlin, gives: {"2026-07-01 12:00:00": "2026-07-01 05:00"}}

# Checks
- {rule: not_null, passes: ["", "null"], fails: [~]}
- {rule: not_blank, passes: [a, " é"], fails: ["", "\_", ~]}
- {rule: in_list, argument: 'A| B |"x|y"|007', passes: [A, B, x|y, "007", ~], fails: [a, "A ", "7", ""]}
- {rule: in_list, type: integer, argument: 1|007, passes: [7], fails: [2]}
- {rule: not_in_list, type: date, argument: 1900-01-01, passes: [2026-01-01, ~], fails: [1900-01-01]}
- {rule: min, type: integer, argument: 0.5, passes: [1, 9223372036854775807, ~], fails: [0]}
- {rule: min, type: "decimal(38,10)", argument: 0.005, passes: [0.005, 1e27], fails: [0.0049999999]}
- {rule: max, type: "decimal(4,2)", argument: 1000, passes: [99.99]}
- {rule: max, type: double, argument: 0.1, passes: [0.1], fails: [0.10000000000000002, NaN]}
- {rule: max, type: timestamptz, argument: "2026-01-01 00:00", timezone: Asia/Tokyo, passes: ["2025-12-31 15:00:00Z"], fails: ["2025-12-31 15:00:01Z"]}
- {rule: between, type: "decimal(5,1)", argument: -1.5..100, passes: [-1.5, 100, ~], fails: [-1.6, 100.1]}
- {rule: between, type: date, argument: 2026-01-01.., passes: [2026-01-01], fails: [2025-12-31]}
- {rule: compare, type: timestamp, argument: "<", value: loaded, timezone: Asia/Tokyo, passes: ["2026-03-16 08:29:59", ~], fails: ["2026-03-16 08:30:00"]}
- {rule: length, argument: 2, passes: [é😀, "a ", ~], fails: [a, abc]}
- {rule: length, type: integer, argument: 2..3, passes: [10, 999], fails: [1, 1000]}
- {rule: min_length, argument: 1, passes: [a], fails: [""]}
- {rule: max_length, argument: 1, passes: [😀], fails: [ab]}
- {rule: not_in_future, type: date, passes: [2026-03-15, ~], fails: [2026-03-16]}
- {rule: not_in_future, type: date, timezone: Asia/Tokyo, passes: [2026-03-16], fails: [2026-03-17]}
- {rule: not_in_future, type: timestamptz, argument: 5m, passes: ["2026-03-15 23:35:00Z"], fails: ["2026-03-15 23:35:01Z"]}
- {rule: max_age, type: timestamp, argument: 30d, passes: ["2026-02-13 23:30:00"], fails: ["2026-02-13 23:29:59"]}
- {rule: email, passes: [a.b+c@example.com, "o'neil@mail.example.org", jörg@köln.example, ~],
   fails: [a@b, a..b@example.com, a b@example.com, "a@example.com\n", "@example.com", a@-x.example, a@b@example.com, ""]}
- {rule: url, passes: ["https://example.com", "HTTP://example.com:8080/a?b=c#d", "ftp://[::1]/x"],
   fails: [example.com, "https://", "https://example.com/a b", "javascript:alert(1)", "http://a..example"]}
- {rule: uuid, passes: [123e4567-e89b-12d3-A456-426614174000], fails: [123e4567e89b12d3a456426614174000, g23e4567-e89b-12d3-a456-426614174000]}
- {rule: ip_address, passes: [192.0.2.1, "::", "::1", "2001:db8::", "2001:db8:0:0:0:0:0:1", "::ffff:192.0.2.1"],
   fails: [256.0.2.1, 192.0.2, 192.0.02.1, "1::2::3", "1:2:3:4:5:6:7", "1:2:3:4::5:6:7:8", ":::"]}
- {rule: country_code, passes: [DE, NA, "NO", ~], fails: [de, UK, DEU, ""]}
- {rule: country_code, argument: 3, passes: [DEU], fails: [DE]}
- {rule: currency_code, passes: [EUR, JPY], fails: [eur, EURO, ABC]}
- {rule: latitude, type: double, passes: [-90, 90], fails: [90.1, NaN]}
- {rule: longitude, type: "decimal(9,6)", passes: [-180], fails: [180.000001]}
- {rule: valid_json, passes: ['{"a": "nan,]"}', "[]", "null", " 1 ", '{"a": 1, "a": 2}', ~],
   fails: ["", "{", "[1,]", NaN, "[Infinity]", "{'a': 1}", "{a: 1}", "{} x", "1 2", "01"]}

# Masking
- {rule: mask, gives: {secret: "****", "": "****", ~: ~}}
- {rule: mask, argument: 4, gives: {DE4450010517: "****0517", "1234567": "****"}}
