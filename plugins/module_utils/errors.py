"""The one error that the lab shows to users without a traceback."""


class LabError(Exception):
    """Something the lab cannot do. The text names the cause and the next step."""
