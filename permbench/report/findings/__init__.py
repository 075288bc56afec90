"""The papers' claims, judged against records. `results/claims.toml` holds the claims."""

from permbench.report.findings.document import Findings, findings_of, markdown

__all__ = ["Findings", "findings_of", "markdown"]
