from durations import parse

assert parse("5s") == 5
assert parse("1h30m") == 5400
assert parse("120s") == 120
