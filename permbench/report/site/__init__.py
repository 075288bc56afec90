"""A board as a static site that needs no server and no network."""

from permbench.report.site.build import write_site

__all__ = ["write_site"]
