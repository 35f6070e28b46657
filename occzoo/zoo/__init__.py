"""The models: one short file each, composing state and observation processes."""
