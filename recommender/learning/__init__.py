"""The models: a memory of human decisions, joined to a base by a learnt gate. docs/method.md describes the parts."""
