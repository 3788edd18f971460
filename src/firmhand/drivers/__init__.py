"""The only importers of device SDKs."""
