"""The two ways in which a job ends early without it being a bug."""


class UserError(Exception):
    """A problem that the user can fix. The message names the cause and the remedy."""


class Cancelled(Exception):
    """The user stopped the job."""
