"""The operations, their dispatcher and the policy."""
