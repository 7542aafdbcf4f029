"""One module a suite. Each defines `cases()`, which yields `benchmarks.case.Case` records."""
