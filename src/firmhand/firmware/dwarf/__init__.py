"""DWARF 2 to 5, decoded only as far as a question needs.

pyelftools supplies the vocabulary and checks this reader in the tests; its own parser is too slow
for a first answer from a large ELF. Tags, attributes and forms are named without their `DW_TAG_`,
`DW_AT_` and `DW_FORM_` prefixes. Nothing keeps a read position, so threads may share everything.
"""
