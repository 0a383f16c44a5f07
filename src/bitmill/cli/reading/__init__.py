"""How `count`, `encode`, `compare` and `verify` read their inputs.

`job` holds their options, and runs a command's `Processor` over the files. With a layout option,
such as --field, `records` finds and reads them as `corpus` does. Otherwise `finding` lists them,
and each is one document, a `WholeFile`. `remarks` gathers what the user is told about either.
"""
