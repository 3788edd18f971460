"""The Python API. It finds the project's daemon, or starts it."""

from firmhand.client.client import Client, Question
from firmhand.model.answer import Answer
from firmhand.model.errors import FirmhandError

__all__ = ["Answer", "Client", "FirmhandError", "Question"]
