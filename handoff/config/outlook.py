"""`[outlook]`."""

from handoff.config.fields import Section


class OutlookSettings(Section):
    trends: bool = True
    """Evaluate the measures of rules that are not firing, to foresee their alerts. False spares the store that work."""
